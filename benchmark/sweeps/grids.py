"""The models that a grid stands for."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...registry import BenchError, Recipe, Spec, suggest
from ...registry.naming.names import spell
from ...registry.naming.parameters import bind
from ..runs.model import Model
from .suite import Axes, Grid

MAX_MODELS = 5000
OFF = "off"  # in place of a parameter's value, it leaves the part out


def members(grid: Grid) -> tuple[list[Model], Axes]:
    """Its distinct models, and the axes that apply to them, the recipe's as "recipe.key"."""
    base = Model.named(grid.model)
    for key, values in grid.shared_recipe.items():  # a slip is refused even where it has no effect
        for value in values:
            Recipe().updated({key: value})
    recipe = {key: v for key, v in grid.shared_recipe.items() if base.has(key)} | dict(grid.recipe)
    if math.prod(map(len, [*grid.parameters.values(), *recipe.values()])) > MAX_MODELS:
        raise BenchError(f"The grid of {grid.model} has over {MAX_MODELS:,} models.")
    found = {}
    for parameters in _combinations(grid.parameters):
        model = Model.named(_renamed(base.spec, parameters)) if parameters else base
        for changes in _combinations(recipe):
            changed = model.updated(changes)
            found[changed.spec.name, changed.recipe] = changed
    return [*found.values()], {**grid.parameters, **{f"recipe.{k}": v for k, v in recipe.items()}}


def _combinations(axes: Axes) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _renamed(spec: Spec, parameters: Mapping[str, Any]) -> str:
    parts = {part.word: part for part in (spec.base, *spec.parts)}
    # A default that the name never showed, and that no axis touches, stays unspoken.
    shown = {word for word, part in parts.items() if part.name in spec.name.split("+")}
    shown |= {path.partition(".")[0] for path in parameters}
    for path, value in parameters.items():
        word, _, key = path.partition(".")
        if word not in parts:
            raise BenchError(f"{spec.name} has no part {word!r} to vary. {suggest(word, parts)}")
        if value == OFF and word != spec.base.word:
            shown.discard(word)
        else:
            changed = bind(parts[word].factory, {key: spell(value)}, word)
            parts[word] = replace(parts[word], arguments=parts[word].arguments | changed)
    return "+".join(part.name for word, part in parts.items() if word in shown)
