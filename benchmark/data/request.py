"""Which cohort is asked for."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from ...registry import Cohort
from ...registry.paths import user_path


class CohortOptions(TypedDict, total=False):
    """What every function that takes `data` takes beside it."""

    data_dir: str | Path | None
    atlas: str | None
    permute_labels: int | None


@dataclass(frozen=True)
class CohortRequest:
    """All that `loading.load` needs. A cohort made in Python is in `made`, and has no `data`."""

    data: str | None = None
    data_dir: str | None = None
    atlas: str | None = None
    permute_labels: int | None = None
    made: Cohort | None = dataclasses.field(default=None, repr=False)

    @classmethod
    def of(
        cls,
        data: str | Path | Cohort,
        data_dir: str | Path | None = None,
        atlas: str | None = None,
        permute_labels: int | None = None,
    ) -> "CohortRequest":
        folder = None if data_dir is None else str(data_dir)
        if isinstance(data, Cohort):
            return cls(None, folder, atlas, permute_labels, data)
        typed = str(data) if is_cohort_file(str(data)) or isinstance(data, str) else _absolute(data)
        return cls(typed, folder, atlas, permute_labels)

    def absolute(self) -> "CohortRequest":
        """To be stored or sent to a worker, so that it means the same in any folder."""
        data = _absolute(self.data) if self.data and self.is_file else self.data
        return dataclasses.replace(
            self, data=data, data_dir=self.data_dir and _absolute(self.data_dir)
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
