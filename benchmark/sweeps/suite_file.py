"""Suite files: their keys, and reading one."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from ...registry import BenchError, suggest
from ...registry.paths import user_path
from ..data.request import CohortRequest, is_cohort_file
from ..data.toml_files import Many, Table, convert, read_toml
from .suite import Grid, Reported, Suite

BUILT_IN = Path(__file__).with_name("suites")
MAX_DEPTH = 4
CRITERIA = ("loss", "auc", "auc_within_site")

Seed = Annotated[int, msgspec.Meta(ge=0, le=2**32 - 1)]
Draws = Annotated[int, msgspec.Meta(ge=0)]


class DataTable(Table, frozen=True):
    name: str
    atlas: Many[str] = []


class GridTable(Table, frozen=True):
    model: str
    parts: dict[str, dict[str, Many[Any]]] = {}  # each is written under its part's own name
    recipe: dict[str, Many[Any]] = {}
    choose_by: str = "loss"
    atlas: str | None = None
    seeds: Many[Seed] = []
    phenotypes: Many[bool] = []
    permutations: Draws | None = None
    # These ask another question than the rest of the suite does.
    split: Many[str] = []
    where: Many[str] = []
    target: str | None = None
    test_data: str | None = None

    def __post_init__(self) -> None:
        if (given := self.choose_by) not in CRITERIA:
            raise ValueError(f"it cannot choose by {given!r}. {suggest(given, CRITERIA)}")


class SuiteFile(Table, frozen=True):
    name: str | None = None
    version: Any = 1
    about: str = ""
    include: Many[str] = []
    data: Many[str | DataTable] = []
    atlas: Many[str] = []
    permute_labels: Many[int] = []
    where: Many[str] = []
    target: str | None = None
    test_data: str | None = None
    same_rois: bool = False
    permutations: Draws = 0
    any_model: str | None = None
    split: Many[str] = []
    seeds: Many[Seed] = []
    phenotypes: Many[bool] = []
    models: Many[str] = []
    recipe: dict[str, Many[Any]] = {}
    grid: Many[GridTable] = []
    protocol: str = ""
    reported: Many[Reported] = []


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
    file = convert(_with_parts_gathered(read_toml(path)), SuiteFile, str(path))

    tables = [*map(GridTable, file.models), *file.grid]
    if not tables and not file.include:
        raise BenchError(f'{path} has no model. Add models = ["site"], or a [[grid]].')
    if tables and not file.data:
        raise BenchError(f'{path} names no cohort. Add data = "demo", or a real one.')
    apart = [t for t in tables if t.split or t.where or t.target or t.test_data]
    whole = Suite(
        name=file.name or path.stem,
        version=str(file.version),
        about=file.about,
        cohorts=_cohorts(file, GridTable(""), path.parent),
        splits=[*file.split] or [None],
        grids=[_grid(table, file) for table in tables if table not in apart],
        reported=[replace(one, protocol=one.protocol or file.protocol) for one in file.reported],
        any_model=file.any_model,
    )
    sections = [
        dataclasses.replace(
            whole,
            cohorts=_cohorts(file, table, path.parent),
            splits=[*table.split] or ([None] if table.test_data else whole.splits),
            grids=[_grid(table, file)],
            reported=[],
        )
        for table in apart
    ]
    sections += [load_suite(name, path.parent, depth + 1) for name in file.include]
    return dataclasses.replace(whole, included=sections)


def _with_parts_gathered(content: dict[str, Any]) -> dict[str, Any]:
    grids = content.get("grid")
    for grid in grids if isinstance(grids, list) else [grids]:
        if isinstance(grid, dict):
            tables = [key for key, value in grid.items() if isinstance(value, dict)]
            grid["parts"] = {key: grid.pop(key) for key in tables if key != "recipe"}
    return content


def _cohorts(file: SuiteFile, grid: GridTable, folder: Path) -> list[CohortRequest]:
    def located(name: str) -> str:
        return str(folder / user_path(name)) if is_cohort_file(name) else name

    requests, test = [], grid.test_data or file.test_data
    for given in file.data:
        table = DataTable(given) if isinstance(given, str) else given
        atlases: list[str | None] = [atlas.lower() for atlas in table.atlas or file.atlas]
        nulls: list[int | None] = [*file.permute_labels] or [None]
        requests += [
            CohortRequest.of(
                located(table.name), None, atlas, null, [*file.where, *grid.where],
                grid.target or file.target, test and located(test), None, file.same_rois,
            )
            for atlas in atlases or [None]
            for null in nulls
        ]  # fmt: skip
    return requests


def _grid(table: GridTable, file: SuiteFile) -> Grid:
    return Grid(
        model=table.model,
        parameters={
            f"{p}.{key}": values for p, own in table.parts.items() for key, values in own.items()
        },
        recipe=table.recipe,
        shared_recipe=file.recipe,
        seeds=sorted({*(table.seeds or file.seeds or [0])}),
        phenotypes=table.phenotypes or file.phenotypes or [True],
        choose_by=table.choose_by,
        atlas=table.atlas and table.atlas.lower(),
        permutations=file.permutations if table.permutations is None else table.permutations,
    )
