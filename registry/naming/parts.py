"""One part of a name, resolved to a plugin and its arguments."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import BenchError, suggest
from ..protocols import (
    Correction,
    Dataset,
    Decoder,
    Embedding,
    Estimator,
    Head,
    Preset,
    RecipePlugin,
    Split,
)
from ..traits import Traits, traits
from .discovery import Entry, entries, find
from .names import Term, parse, spell
from .parameters import REQUIRED, Parameter, bind, parameters


def _members(protocol: type) -> list[str]:
    return [name for name in vars(protocol) if not name.startswith("_")]


# The attributes that a plugin of each kind must have: all those of any one option.
NETWORK = ["build", "recipe", "takes"]
CONTRACTS = {
    "backbones": [NETWORK],
    "baselines": [_members(Estimator), NETWORK],
    "embeddings": [_members(Embedding)],
    "decoders": [_members(Decoder)],
    "heads": [_members(Head)],
    "recipes": [_members(RecipePlugin)],
    "corrections": [_members(Correction)],
    "datasets": [_members(Dataset)],
    "splits": [_members(Split)],
    # Mask and Kernel are in `nn`, which is not imported for this since it imports torch.
    "masks": [["keep", "axis", "layer"]],
    "kernels": [["operations", "devices", "priority", "role", "opt_in", "supports", "run"]],
}


@dataclass(frozen=True)
class Part:
    entry: Entry
    factory: Any
    arguments: dict[str, Any]  # defaults included

    @property
    def kind(self) -> str:
        return self.entry.kind

    @property
    def word(self) -> str:
        return self.entry.name

    @property
    def traits(self) -> Traits:
        return traits(self.factory)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {} if self.kind == "presets" else parameters(self.factory)

    @property
    def name(self) -> str:
        """The canonical spelling: the main parameter, and whatever is not at its default."""
        shown = {
            key: spell(value)
            for key, value in self.arguments.items()
            if self.parameters[key].main or value != self.parameters[key].default
        }
        if not shown:
            return self.word
        key, value = next(iter(shown.items()))
        unambiguous = value.isdigit() and not self.word[-1].isdigit()
        if len(shown) == 1 and self.parameters[key].main and unambiguous:
            return self.word + value
        return f"{self.word}:" + ",".join(f"{key}={value}" for key, value in shown.items())

    def create(self) -> Any:
        """A new instance of the plugin."""
        if self.kind == "presets":
            return self.factory
        try:
            return self.factory(**self.arguments)
        except ValueError as error:
            raise BenchError(f"In {self.name}: {error}") from error


def load(entry: Entry) -> Any:
    """Import a plugin, and check that it has what its kind needs."""
    plugin = entry.load()
    if entry.kind == "presets":
        fits, needed = isinstance(plugin, Preset), "a Preset"
    else:
        options = CONTRACTS[entry.kind]
        fits = callable(plugin) and any(all(hasattr(plugin, a) for a in o) for o in options)
        needed = "a class with " + "; or with ".join(", ".join(option) for option in options)
    if not fits:
        raise BenchError(f"The plugin {entry.name!r} from {entry.origin} must be {needed}.")
    return plugin


def resolve_term(term: Term, kinds: Sequence[str]) -> Part:
    # A registered name wins. Otherwise trailing digits are the main parameter.
    stem = term.word.rstrip(string.digits)
    entry = find(term.word, kinds) or find(stem, kinds)
    if entry is None:
        noun = kinds[0].removesuffix("s") if len(kinds) == 1 else "model part"
        hint = suggest(stem, (entry.name for entry in entries(kinds)))
        raise BenchError(f"There is no {noun} called {term.word!r}. {hint}")

    factory, given = load(entry), dict(term.arguments)
    if entry.kind == "presets":
        if given or term.word != entry.name:
            raise BenchError(
                f"The preset {entry.name} takes no parameters. Add the part to change: "
                f"it stands for {factory.model}."
            )
        return Part(entry, factory, {})

    known = parameters(factory)
    if digits := term.word.removeprefix(entry.name):
        main = next((p.name for p in known.values() if p.main), None)
        if main is None:
            raise BenchError(f"{entry.name} takes no number after its name. Got {term.word!r}.")
        if main in given:
            raise BenchError(f"{term.word!r} sets {main} twice.")
        given[main] = digits
    arguments = {key: p.default for key, p in known.items()} | bind(factory, given, entry.name)
    for key, value in arguments.items():
        if value is REQUIRED:
            raise BenchError(f"{entry.name} needs a value for {key}: write {entry.name}:{key}=...")
    return Part(entry, factory, arguments)


def resolve_part(name: str, kind: str) -> Part:
    """A dataset, a split or a kernel: each is named by one part."""
    term, *others = parse(name)
    if others:
        raise BenchError(f"A {kind.removesuffix('s')} is named by one part. Got {name!r}.")
    return resolve_term(term, (kind,))
