"""The checks of a dataset, and of a split."""

import dataclasses
import functools

import numpy as np

from ...registry import Cohort, Fold, Run
from ...registry.naming.parts import Part
from ...registry.protocols import Fetchable
from ..data.loading import fetched_folder, load, load_cohort, split_cohort
from ..data.request import CohortRequest
from .verdicts import Inapplicable, require


class DatasetTrial:
    def __init__(self, part: Part, request: CohortRequest) -> None:
        self.name, self.load = part.name, functools.partial(load, request)
        fetched = isinstance(part.factory, Fetchable) and request.data_dir is None
        self.absent = fetched and not fetched_folder(part).is_dir()

    @functools.cached_property
    def cohort(self) -> Cohort:
        if self.absent:
            raise Inapplicable("Its files are not here. Fetch them, or give --data-dir.")
        return self.load()

    def check_shapes(self) -> None:
        """It gives a cohort with cases and controls, which can be split."""
        require(isinstance(self.cohort, Cohort), f"It gave a {type(self.cohort).__name__}.")
        require(0 < self.cohort.positives < len(self.cohort), "Everyone has the same label.")
        split_cohort(self.cohort, None)

    def check_repeatable(self) -> None:
        """A second load has the same fingerprint."""
        require(self.cohort.fingerprint == self.load().fingerprint, "A second load differs.")


class SplitTrial:
    def __init__(self, part: Part) -> None:
        self.name, self.part = part.name, part

    @functools.cached_property
    def cohort(self) -> Cohort:
        """With some pairs of relatives, none of whom the published split parts."""
        demo = load_cohort("demo:subjects=120,rois=4,frames=16")
        paired = [s.id for s in demo.subjects if s.id not in demo.holdout][:20]
        groups = {id: str(place // 2) for place, id in enumerate(paired)}
        subjects = [dataclasses.replace(s, group=groups.get(s.id)) for s in demo.subjects]
        return dataclasses.replace(demo, subjects=subjects)

    def check_no_leak(self) -> None:
        """No fold parts a family, or tests a subject that it fits."""
        split_cohort(self.cohort, self._folds(self.cohort))

    def check_repeatable(self) -> None:
        """A second call gives the same folds."""
        require(self._folds(self.cohort) == self._folds(self.cohort), "The folds changed.")

    def check_blind(self) -> None:
        """The folds do not depend on the series."""
        rng = np.random.default_rng(0)
        subjects = [
            dataclasses.replace(s, runs=[Run(rng.normal(size=(20, 4)))])
            for s in self.cohort.subjects
        ]
        other = self._folds(dataclasses.replace(self.cohort, subjects=subjects))
        require(other == self._folds(self.cohort), "Other series gave other folds.")

    def _folds(self, cohort: Cohort) -> list[Fold]:
        return list(self.part.create().split(cohort))
