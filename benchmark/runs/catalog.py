"""What a name means."""

import dataclasses
import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...registry import KINDS, Recipe, load_plugin_files
from ...registry.naming.discovery import MODEL_KINDS, Entry, entries
from ...registry.naming.names import parse
from ...registry.naming.parts import Part, load, resolve_term
from ...registry.traits import traits
from .caveats import caveats
from .model import Model
from .objects import name_of


@dataclass(frozen=True)
class Layer:
    name: str
    parameters: int
    note: str


@dataclass(frozen=True)
class Description:
    name: str
    parts: tuple[Part, ...]
    preset: str | None = None
    needs: tuple[str, ...] = ()
    accepts: tuple[str, ...] = ()
    recipe: Recipe | None = None
    layers: tuple[Layer, ...] = ()  # of a network, built for 190 ROIs and 4 phenotypes

    @property
    def parameters(self) -> int:
        return sum(layer.parameters for layer in self.layers)

    @property
    def decided(self) -> list[tuple[str, str]]:
        """Each part's readings of gaps in its paper, and its departures from it."""
        return [(p.word, note) for p in self.parts for note in p.traits.decided]

    @property
    def citations(self) -> list[str]:
        found = (part.traits.citation for part in self.parts)
        return list(dict.fromkeys(filter(None, found)))

    @property
    def caveats(self) -> list[str]:
        return [note for part in self.parts for note in caveats(part)]

    def about(self, part: Part) -> str:
        return _about(part.factory)


def describe(name: object, plugins: Iterable[str | Path] = ()) -> Description:
    """A whole model, or any one plugin. A model part hides a dataset or split of the same name."""
    load_plugin_files(plugins)
    if part := named_part(name := name_of(name)):
        return Description(part.name, (part,))

    model = Model.named(name)
    spec = model.spec
    described = Description(
        spec.name, (spec.base, *spec.parts), spec.preset, model.needs, model.accepts
    )
    if not model.is_network:
        return dataclasses.replace(described, recipe=model.recipe)
    masks = {repr(part.create()): part.name for part in spec.parts if part.kind == "masks"}
    layers = tuple(_layers(model.module(), "", masks))
    return dataclasses.replace(described, recipe=model.recipe, layers=layers)


def named_part(name: str) -> Part | None:
    """The one plugin that `name` means, or None where it is a whole model."""
    first, *others = parse(name)
    stems = (first.word, first.word.rstrip("0123456789"))
    in_model = any(entry.name in stems for entry in entries(MODEL_KINDS))
    part = resolve_term(first, MODEL_KINDS if in_model or others else KINDS)
    return None if others or part.kind in ("presets", "backbones", "baselines") else part


def _layers(module: Any, path: str, masks: dict[str, str]) -> Iterable[Layer]:
    """The network's outline: it is opened down to the modules that hold an attention layer."""
    from ...registry.nn import Maskable

    def holds(candidate: Any) -> bool:
        return any(isinstance(inner, Maskable) for inner in candidate.modules())

    own = [layer for layer in (module, *module.children()) if isinstance(layer, Maskable)]
    if path and (own or not holds(module)):
        notes = [type(module).__name__]
        for layer in own:
            notes.append(f"self-attention over {layer.axis}" if layer.axis else "co-attention")
            notes += [masks.get(repr(mask), type(mask).__name__) for mask in layer.masks]
        yield Layer(path, sum(p.numel() for p in module.parameters()), ", ".join(notes))
        return
    if loose := sum(p.numel() for p in module.parameters(recurse=False)):
        yield Layer(path or "(own)", loose, type(module).__name__)
    for name, child in module.named_children():
        yield from _layers(child, f"{path}.{name}".lstrip("."), masks)


def about_entry(entry: Entry) -> str:
    return _about(load(entry))


def _about(plugin: Any) -> str:
    text = traits(plugin).about or inspect.getdoc(plugin) or ""
    return " ".join(text.split("\n\n")[0].split())
