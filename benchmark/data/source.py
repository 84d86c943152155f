"""Where a cohort comes from."""

from dataclasses import dataclass
from pathlib import Path

from ...registry.paths import user_path


@dataclass(frozen=True)
class Source:
    """The flags that load a cohort. `data` is None for one that was made in Python."""

    data: str | None = None
    data_dir: str | None = None
    atlas: str | None = None
    permute_labels: int | None = None

    @classmethod
    def of(
        cls,
        data: object,
        data_dir: str | Path | None,
        atlas: str | None,
        permute_labels: int | None,
    ) -> "Source":
        """With absolute paths, so that it means the same in any folder."""
        name = None
        if isinstance(data, str | Path):
            name = _absolute(data) if is_cohort_file(data) else str(data)
        return cls(name, None if data_dir is None else _absolute(data_dir), atlas, permute_labels)

    @property
    def is_file(self) -> bool:
        return is_cohort_file(self.data)

    @property
    def word(self) -> str:
        """The dataset, without its options."""
        return (self.data or "").partition(":")[0]


def is_cohort_file(data: object) -> bool:
    return isinstance(data, Path) or (isinstance(data, str) and data.lower().endswith(".toml"))


def _absolute(path: str | Path) -> str:
    return str(user_path(path).absolute())
