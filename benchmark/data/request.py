"""Which cohort is asked for."""

import dataclasses
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from ...registry import BenchError, Cohort
from ...registry.paths import user_path
from .conditions import conditions, parse_target


class CohortOptions(TypedDict, total=False):
    """What every function that takes `data` takes beside it."""

    data_dir: str | Path | None
    atlas: str | None
    permute_labels: int | None
    where: str | Iterable[str]
    target: str | None
    test_data: str | Path | Cohort | None
    test_data_dir: str | Path | None
    same_rois: bool


@dataclass(frozen=True)
class CohortRequest:
    """All that `loading.load` needs. A cohort made in Python is in `made`, and has no `data`."""

    data: str | None = None
    data_dir: str | None = None
    atlas: str | None = None
    permute_labels: int | None = None
    made: Cohort | None = dataclasses.field(default=None, repr=False)
    where: tuple[str, ...] = ()
    target: str | None = None
    test: "CohortRequest | None" = None  # a cohort to test on, after training on all of this one
    same_rois: bool = False  # vouches that its ROIs are these, under other names

    @classmethod
    def of(
        cls,
        data: str | Path | Cohort,
        data_dir: str | Path | None = None,
        atlas: str | None = None,
        permute_labels: int | None = None,
        where: str | Iterable[str] = (),
        target: str | None = None,
        test_data: str | Path | Cohort | None = None,
        test_data_dir: str | Path | None = None,
        same_rois: bool = False,
    ) -> "CohortRequest":
        if not isinstance(data, str | os.PathLike | Cohort):
            raise BenchError(
                f"`data` is a name, a cohort file or a Cohort. Got {type(data).__name__}. "
                "`cohort_from_arrays` makes a Cohort of arrays and a table of participants."
            )
        if test_data is None and test_data_dir is not None:
            raise BenchError("--test-data-dir goes with --test-data.")
        made, typed = (data, None) if isinstance(data, Cohort) else (None, str(data))
        if isinstance(data, os.PathLike) and not is_cohort_file(typed):
            typed = _absolute(data)
        return cls(
            data=typed,
            data_dir=None if data_dir is None else str(data_dir),
            atlas=atlas,
            permute_labels=permute_labels,
            made=made,
            where=conditions(where),
            target=target and str(parse_target(target)),
            test=None if test_data is None else cls.of(test_data, test_data_dir),
            same_rois=same_rois,
        )

    def absolute(self) -> "CohortRequest":
        """To be stored or sent to a worker, so that it means the same in any folder."""
        data = _absolute(self.data) if self.data and self.is_file else self.data
        return dataclasses.replace(
            self,
            data=data,
            data_dir=self.data_dir and _absolute(self.data_dir),
            test=self.test and self.test.absolute(),
        )

    @property
    def is_file(self) -> bool:
        path = self.data or ""  # from Python, a Path is a cohort file whatever it ends in
        return is_cohort_file(path) or (os.path.isabs(path) and os.path.isfile(path))

    @property
    def word(self) -> str:
        """The dataset, without its options."""
        return (self.data or "").partition(":")[0]

    @property
    def given(self) -> str | None:
        """A cohort file is named without its folder, which belongs to one machine."""
        return Path(self.data or "").name if self.is_file else self.data


def is_cohort_file(data: object) -> bool:
    return isinstance(data, Path) or (isinstance(data, str) and data.lower().endswith(".toml"))


def _absolute(path: str | Path) -> str:
    return str(user_path(path).absolute())
