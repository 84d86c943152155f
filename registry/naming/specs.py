"""Composition: a model's name becomes a Spec, whose canonical name all its spellings share."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import BenchError
from ..protocols import Network, Parts
from ..recipe import Recipe
from ..traits import traits
from .discovery import MODEL_KINDS, entries, find
from .names import parse
from .parts import Part, load, resolve_term

BASE_KINDS = ("backbones", "baselines")
WHOLE_KINDS = (*BASE_KINDS, "presets")


@dataclass(frozen=True)
class Spec:
    base: Part  # a backbone or a baseline
    parts: tuple[Part, ...]  # the rest in canonical order, with the base's defaults
    name: str

    @property
    def recipe(self) -> Recipe | None:
        """The recipe before any `--set`. A network has one, as may an estimator that trains one."""
        base = self.base.create()
        if not isinstance(base, Network):
            return traits(base).recipe
        chosen = [part.create() for part in self.parts if part.kind == "recipes"]
        return chosen[0].revise(base.recipe) if chosen else base.recipe

    @property
    def preset(self) -> str | None:
        """The preset that stands for this model, however the model was spelled."""
        return next((word for word, name in self._presets.items() if name == self.name), None)

    @property
    def short_name(self) -> str:
        """Its shortest spelling: perhaps a preset, and the parts that it adds to that."""
        parts, names = self.name.split("+"), [self.name]
        for word, name in self._presets.items():
            if {*(own := name.split("+"))} <= {*parts}:
                names.append("+".join([word, *(part for part in parts if part not in own)]))
        return self.preset or min(names, key=len)

    @functools.cached_property
    def _presets(self) -> dict[str, str]:
        """Those of its base, each with the canonical name that it stands for."""
        found = {}
        for entry in entries(["presets"]):
            with contextlib.suppress(BenchError):  # a broken preset harms only those who name it
                if (model := load(entry).model).startswith(self.base.word):
                    found[entry.name] = resolve(model).name
        return found


def resolve(name: str) -> Spec:
    first, added = _expand(name, ())
    if first.kind not in BASE_KINDS:
        raise BenchError(
            f"A model starts with a backbone, a baseline or a preset, and {first.word} is among "
            f"the {first.kind}. Try enc_dec+{first.word}."
        )
    base = first.create()
    for part in added:
        _check_fit(first.word, base, part)
    defaults = _default_parts(base)
    names = {part.name for part in defaults}
    shown = _ordered([part for part in added if part.name not in names])
    # A default stays for as long as it has a slot of its own: `linear` beside `cnn`.
    taken = {slot for part in shown for slot in _slots(part)}
    kept = [part for part in defaults if _slots_in(base, part) - taken]
    return Spec(first, (*_ordered([*kept, *shown]),), "+".join(p.name for p in [first, *shown]))


def assemble(network: Network, parts: Sequence[Part] | None = None) -> Parts:
    """Create the parts for a network to build from: those given, or else its defaults."""
    parts = _default_parts(network) if parts is None else parts
    # An embedding for one axis goes before a default that serves both.
    by_slot = {
        slot: part.create()
        for part in sorted(parts, key=lambda part: -len(_slots(part)))
        for slot in _slots(part)
    }
    return Parts(
        embeddings={axis: by_slot[s] for axis in network.axes if (s := _slot(axis)) in by_slot},
        masks={part.name: part.create() for part in parts if part.kind == "masks"},
        decoder=by_slot.get("decoder"),
        head=by_slot.get("head"),
    )


def _expand(name: str, within: tuple[str, ...]) -> tuple[Part, list[Part]]:
    """The first part and the others, with a leading preset replaced by what it stands for."""
    start, *terms = parse(name)
    # A baseline and a user's part may share a word, since only one of them can come first.
    first = resolve_term(start, WHOLE_KINDS if find(start.word, WHOLE_KINDS) else MODEL_KINDS)
    added = [resolve_term(term, MODEL_KINDS) for term in terms]
    for index, part in enumerate(added):
        for earlier in [first, *added[:index]]:
            if earlier.word == part.word:
                raise BenchError(f"{name!r} names {part.word} twice.")
            if shared := _slots(earlier) & _slots(part):
                raise BenchError(
                    f"{earlier.word} and {part.word} are both the {min(shared)}. Keep one."
                )
    if first.kind != "presets":
        return first, added
    if first.word in within:
        raise BenchError(
            f"The preset {first.word} from {first.entry.origin} is defined in terms of itself."
        )
    base, inherited = _expand(first.factory.model, (*within, first.word))
    for part in added:
        inherited = [p for p in inherited if p.word != part.word and not _slots(p) & _slots(part)]
    base = next((part for part in added if part.word == base.word), base)
    return base, inherited + [part for part in added if part is not base]


def _check_fit(word: str, base: object, part: Part) -> None:
    if part.kind in WHOLE_KINDS:
        raise BenchError(f"{word} and {part.word} are each a whole model. Run them one at a time.")
    if part.kind == "corrections" and part.kind not in traits(base).takes:
        raise BenchError(
            f"{word} does not work on a table of features, so {part.word} cannot be added to it."
        )
    if part.kind == "corrections":
        return
    if not isinstance(base, Network):
        raise BenchError(f"{word} is not a network, so {part.word} cannot be added to it.")
    if part.kind != "recipes" and part.kind not in base.takes:
        raise BenchError(f"{word} takes no {part.kind}, so {part.word} cannot be added to it.")
    if part.kind == "embeddings" and not _slots_in(base, part):
        axis = part.create().axes[0]
        raise BenchError(f"{part.word} embeds {axis} tokens, and {word} has none.")


def _default_parts(base: object) -> list[Part]:
    if not isinstance(base, Network) or not base.defaults:
        return []
    return [resolve_term(term, MODEL_KINDS) for term in parse(base.defaults)]


def _slots(part: Part) -> set[str]:
    """The places that a part takes for itself. Masks add up, so they take none."""
    if part.kind == "embeddings":
        return {_slot(axis) for axis in part.create().axes}
    return {part.kind.removesuffix("s")} if part.kind in ("decoders", "heads", "recipes") else set()


def _slots_in(base: Network, part: Part) -> set[str]:
    if part.kind == "embeddings":
        return _slots(part) & {_slot(axis) for axis in base.axes}
    return _slots(part) or {part.word}


def _slot(axis: str) -> str:
    return f"embedding of the {axis} axis"


def _ordered(parts: list[Part]) -> list[Part]:
    return sorted(parts, key=lambda part: (MODEL_KINDS.index(part.kind), part.word))
