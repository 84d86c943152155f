"""What an estimator is shown: some subjects, without ids, and only the inputs that it declared."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .cohort import Cohort, Run
from .errors import BenchError
from .image import Image

Input = Literal["series", "phenotypes", "site", "motion", "images"]
COVARIATE = "covariate "


@dataclass(frozen=True, eq=False)
class Subjects:
    """A row a subject. Asking for a column that was withheld is an error."""

    count: int
    columns: dict[str, NDArray[Any]] = dataclasses.field(repr=False)

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        rows: Sequence[int],
        shown: Collection[str],
        covariates: Mapping[str, Sequence[str]] | None = None,
    ) -> "Subjects":
        """`shown` names the inputs, and "labels" for subjects to fit on.

        `covariates` has the cohort's columns for each word that the model declared.
        """
        chosen = [cohort.subjects[row] for row in rows]
        phenotypes = [[s.phenotypes.get(p, np.nan) for p in cohort.phenotypes] for s in chosen]
        columns: dict[str, NDArray[Any]] = {
            "labels": np.array([s.label for s in chosen]),
            "series": np.fromiter((s.runs for s in chosen), dtype=object),
            "images": np.fromiter((s.images for s in chosen), dtype=object),
            "phenotypes": np.array(phenotypes).reshape(len(chosen), len(cohort.phenotypes)),
            "site": np.array([s.site for s in chosen]),
            "motion": np.array([s.motion for s in chosen], dtype=float),
        }
        given = {name: columns[name] for name in shown}
        for word, names in (covariates or {}).items():
            values = np.array([[subject.value(name) for name in names] for subject in chosen])
            given[COVARIATE + word] = values.reshape(len(chosen), len(names))
        return cls(len(chosen), given)

    def __len__(self) -> int:
        return self.count

    def __add__(self, other: "Subjects") -> "Subjects":
        """Both sets as one: a model that picks no epoch fits on `train + validation`."""
        joined = {k: np.concatenate([v, other.columns[k]]) for k, v in self.columns.items()}
        return Subjects(self.count + other.count, joined)

    def __getitem__(self, rows: slice | Sequence[int] | NDArray[Any]) -> "Subjects":
        taken = np.arange(self.count)[rows]
        return Subjects(len(taken), {name: v[taken] for name, v in self.columns.items()})

    def with_runs(self, runs: Iterable[Sequence[Run]]) -> "Subjects":
        """The same subjects, with other scans."""
        return Subjects(self.count, self.columns | {"series": np.fromiter(runs, dtype=object)})

    def with_labels(self, labels: NDArray[np.int64]) -> "Subjects":
        return Subjects(self.count, self.columns | {"labels": labels})

    def has(self, name: Input) -> bool:
        return name in self.columns

    @property
    def labels(self) -> NDArray[np.int64]:
        return self._column("labels")

    @property
    def runs(self) -> list[tuple[Run, ...]]:
        return list(self._column("series"))

    @property
    def images(self) -> list[tuple[Image, ...]]:
        return list(self._column("images"))

    @property
    def phenotypes(self) -> NDArray[np.float64]:
        """Subjects × phenotypes, with NaN where one is unknown."""
        return self._column("phenotypes")

    @property
    def phenotypes_if_any(self) -> NDArray[np.float64]:
        """The same, with no columns where they were withheld."""
        return self.columns.get("phenotypes", np.empty((self.count, 0)))

    @property
    def sites(self) -> NDArray[np.str_]:
        return self._column("site")

    @property
    def motion(self) -> NDArray[np.float64]:
        return self._column("motion")

    @property
    def covariates(self) -> dict[str, NDArray[Any]]:
        """Subjects × columns, for each word. A phenotype of words has a column for each level."""
        own = (name for name in self.columns if name.startswith(COVARIATE))
        return {name.removeprefix(COVARIATE): self.columns[name] for name in own}

    def _column(self, name: str) -> NDArray[Any]:
        if name not in self.columns:
            why = "`predict` never gets them" if name == "labels" else "list it in `needs`"
            raise BenchError(f"The model asked for {name}, which it was not given: {why}.")
        return self.columns[name]
