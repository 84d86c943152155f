"""Suite files: reading one, and refusing what is wrong with it."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from ...registry import BenchError, suggest
from ...registry.io.files import check_size
from ...registry.paths import user_path
from ..data.request import CohortRequest, is_cohort_file

BUILT_IN = Path(__file__).with_name("suites")
MAX_BYTES, MAX_DEPTH = 1 << 20, 4
CRITERIA = ("loss", "auc", "auc_within_site")
FIGURES = ("accuracy", "sensitivity", "specificity", "auc")
SUITE_KEYS = (
    "name", "version", "about", "include", "data", "atlas", "permute_labels", "split", "seeds",
    "phenotypes", "models", "recipe", "grid", "protocol", "reported",
)  # fmt: skip
GRID_KEYS = ("model", "recipe", "choose_by", "atlas", "seeds", "phenotypes")
NOUNS = {str: "text in quotes", int: "a whole number", bool: "true or false", dict: "a table"}

T = TypeVar("T")
Axes = Mapping[str, list[Any]]


@dataclass(frozen=True)
class Grid:
    """A model, and the values to try. One value for each key makes it a single model."""

    model: str
    parameters: Axes  # by "part.parameter"
    recipe: Axes  # which must apply to the model
    shared_recipe: Axes  # the suite's, which applies where it can
    seeds: list[int]
    phenotypes: list[bool]
    choose_by: str = "loss"
    atlas: str | None = None  # if given, it runs on no other


@dataclass(frozen=True)
class Reported:
    """A figure from a paper. It is shown, and never compared with ours."""

    label: str | None
    model: str | None
    atlas: str | None
    protocol: str
    figures: Mapping[str, float]
    sites: Mapping[str, float]  # accuracies

    @property
    def title(self) -> str:
        return self.label or f"{self.model}" + f" ({self.atlas})" * bool(self.atlas)


@dataclass(frozen=True)
class Suite:
    name: str
    version: str
    about: str
    cohorts: list[CohortRequest]
    splits: list[str | None]
    grids: list[Grid]
    reported: list[Reported]
    included: list["Suite"] = field(default_factory=list)

    @property
    def sections(self) -> list["Suite"]:
        """Itself, if it has models, and all that it includes."""
        inner = [section for suite in self.included for section in suite.sections]
        return [self, *inner] if self.grids else inner

    def overridden(
        self,
        data: str | None,
        atlas: str | None,
        split: str | None,
        seeds: list[int],
        recipe: Mapping[str, object],
    ) -> "Suite":
        grids = [
            replace(
                grid,
                seeds=seeds or grid.seeds,
                recipe={key: values for key, values in grid.recipe.items() if key not in recipe},
                shared_recipe={**grid.shared_recipe, **{k: [v] for k, v in recipe.items()}},
            )
            for grid in self.grids
        ]
        cohorts = self.cohorts
        if data is not None:
            # The suite's atlas belongs to its own dataset, and may mean nothing in another.
            same = [s for s in cohorts if s.word == CohortRequest(data).word]
            cohorts = [replace(s, data=data) for s in same]
            cohorts = cohorts or [
                CohortRequest(data, permute_labels=s.permute_labels) for s in self.cohorts
            ]
        if atlas is not None:
            cohorts = [replace(cohort, atlas=atlas.lower()) for cohort in cohorts]
        splits: list[str | None] = self.splits if split is None else [split]
        return replace(self, cohorts=list(dict.fromkeys(cohorts)), splits=splits, grids=grids)


def built_in_suites() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_suite(suite: str | Path, folder: Path = Path(), depth: int = 0) -> Suite:
    """A built-in suite by its name, or a file."""
    if isinstance(suite, str) and suite in built_in_suites():
        path = BUILT_IN / f"{suite}.toml"
    elif not (path := folder / user_path(suite)).is_file():
        hint = "" if path.suffix else suggest(str(suite), built_in_suites())
        raise BenchError(f"There is no suite file or built-in suite called {suite}. {hint}".strip())
    if depth > MAX_DEPTH:
        raise BenchError(f"Suites include one another over {MAX_DEPTH} deep, or in a circle.")
    check_size(path, path.stat().st_size, MAX_BYTES)
    try:
        table = _Table(tomllib.loads(path.read_text("utf-8-sig")), f"In {path}")
    except (OSError, ValueError, RecursionError) as error:
        raise BenchError(f"Cannot read {path} as TOML in UTF-8: {error}") from error
    table.allow(SUITE_KEYS)

    shared = Grid(
        "",
        {},
        {},
        table.axes("recipe"),
        _seeds(table) or [0],
        table.many("phenotypes", bool) or [True],
    )
    grids = [replace(shared, model=model) for model in table.many("models", str)]
    grids += [_grid(one, shared) for one in table.tables("grid")]
    included = [load_suite(name, path.parent, depth + 1) for name in table.many("include", str)]
    if not grids and not included:
        raise BenchError(f'{path} has no model. Add models = ["site"], or a [[grid]].')
    if grids and "data" not in table.content:
        raise BenchError(f'{path} names no cohort. Add data = "demo", or a real one.')
    protocol = table.one("protocol", str) or ""
    return Suite(
        name=table.one("name", str) or path.stem,
        version=str(table.content.get("version", 1)),
        about=table.one("about", str) or "",
        cohorts=_cohorts(table, path.parent),
        splits=[*table.many("split", str)] or [None],
        grids=grids,
        reported=[_reported(one, protocol) for one in table.tables("reported")],
        included=included,
    )


@dataclass(frozen=True)
class _Table:
    content: dict[str, Any]
    where: str

    def allow(self, keys: tuple[str, ...]) -> None:
        for key in self.content:
            if key not in keys:
                raise BenchError(f"{self.where}, there is no key {key!r}. {suggest(key, keys)}")

    def many(self, key: str, kind: type[T]) -> list[T]:
        """A key's values: a list, or one alone."""
        values = self.values(key) if key in self.content else []
        for value in values:
            if type(value) is not kind:
                raise BenchError(f"{self.where}, {key} takes {NOUNS[kind]}. Got {value!r}.")
        return values

    def one(self, key: str, kind: type[T]) -> T | None:
        if len(values := self.many(key, kind)) > 1:
            raise BenchError(f"{self.where}, {key} takes one value.")
        return values[0] if values else None

    def values(self, key: str) -> list[Any]:
        if (given := self.content[key]) == []:
            raise BenchError(f"{self.where}, {key} is an empty list.")
        return given if isinstance(given, list) else [given]

    def tables(self, key: str) -> list["_Table"]:
        found = enumerate(self.many(key, dict), 1)
        return [_Table(one, f"{self.where}, {key} {number}") for number, one in found]

    def axes(self, key: str) -> dict[str, list[Any]]:
        inner = _Table(self.one(key, dict) or {}, f"{self.where}, {key}")
        return {name: inner.values(name) for name in inner.content}


def _seeds(table: _Table) -> list[int]:
    seeds = sorted(set(table.many("seeds", int)))
    if seeds and not 0 <= seeds[0] <= seeds[-1] < 2**32:
        raise BenchError(f"{table.where}, a seed is a whole number from 0 to {2**32 - 1}.")
    return seeds


def _cohorts(table: _Table, folder: Path) -> list[CohortRequest]:
    cohorts = []
    for given in table.values("data") if "data" in table.content else []:
        own = _Table(given if isinstance(given, dict) else {"name": given}, f"{table.where}, data")
        own.allow(("name", "atlas"))
        if not (name := own.one("name", str)):
            raise BenchError(f"{own.where} has no name.")
        name = str(folder / user_path(name)) if is_cohort_file(name) else name
        atlases = [atlas.lower() for atlas in own.many("atlas", str) or table.many("atlas", str)]
        nulls: list[int | None] = [*table.many("permute_labels", int)] or [None]
        chosen: list[str | None] = [*atlases] or [None]
        cohorts += [CohortRequest(name, None, atlas, null) for atlas in chosen for null in nulls]
    return cohorts


def _grid(table: _Table, shared: Grid) -> Grid:
    parts = [k for k, v in table.content.items() if isinstance(v, dict) and k not in GRID_KEYS]
    table.allow((*GRID_KEYS, *parts))
    if not (model := table.one("model", str)):
        raise BenchError(f"{table.where} has no model.")
    if (choose_by := table.one("choose_by", str) or "loss") not in CRITERIA:
        raise BenchError(
            f"{table.where} cannot choose by {choose_by!r}. {suggest(choose_by, CRITERIA)}"
        )
    atlas = table.one("atlas", str)
    return replace(
        shared,
        model=model,
        parameters={f"{p}.{key}": values for p in parts for key, values in table.axes(p).items()},
        recipe=table.axes("recipe"),
        seeds=_seeds(table) or shared.seeds,
        phenotypes=table.many("phenotypes", bool) or shared.phenotypes,
        choose_by=choose_by,
        atlas=atlas and atlas.lower(),
    )


def _reported(table: _Table, protocol: str) -> Reported:
    table.allow(("label", "model", "atlas", "protocol", "sites", *FIGURES))
    figures = {key: table.content[key] for key in FIGURES if key in table.content}
    sites = table.one("sites", dict) or {}
    for key, value in [*figures.items(), *sites.items()]:
        if type(value) not in (int, float) or not 0 <= value <= 1:
            raise BenchError(f"{table.where}, {key} is a share from 0 to 1. Got {value!r}.")
    label, model, atlas = (table.one(key, str) for key in ("label", "model", "atlas"))
    if not (label or model):
        raise BenchError(f"{table.where} needs a model or a label.")
    return Reported(label, model, atlas, table.one("protocol", str) or protocol, figures, sites)
