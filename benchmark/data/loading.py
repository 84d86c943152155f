"""Loading a cohort, and splitting it, by name."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...registry import BenchError, Cohort, Fold, Subject
from ...registry.naming.parts import Part, resolve_part
from ...registry.paths import user_path
from .source import Source, is_cohort_file
from .twins import as_families


def load_cohort(
    data: str | Path | Cohort = "demo",
    data_dir: str | Path | None = None,
    atlas: str | None = None,
    permute_labels: int | None = None,
    unlabelled: bool = False,
) -> Cohort:
    """The cohort that `--data`, `--data-dir`, `--atlas` and `--permute-labels` name.

    With `unlabelled`, a cohort file keeps those who are neither case nor control, to be scored.
    """
    if permute_labels is not None and permute_labels < 0:
        raise BenchError(f"Labels are permuted by a seed of 0 or more. Got {permute_labels}.")
    cohort = data if isinstance(data, Cohort) else _load(data, data_dir, atlas, unlabelled)
    return cohort if permute_labels is None else permuted(cohort, permute_labels)


def load_source(source: Source) -> Cohort:
    assert source.data is not None
    return load_cohort(source.data, source.data_dir, source.atlas, source.permute_labels)


def permuted(cohort: Cohort, seed: int) -> Cohort:
    """A null cohort: each site keeps its count of cases, and they are other people."""

    def order(subject: Subject) -> bytes:
        return hashlib.sha256(f"null {seed} {subject.id}".encode()).digest()

    subjects = []
    for site in cohort.sites:
        own = [subject for subject in cohort.subjects if subject.site == site]
        pairs = zip(own, sorted(own, key=order), strict=True)
        subjects += [replace(subject, label=donor.label) for subject, donor in pairs]
    notes = [*cohort.notes, "This is a null run: the labels are permuted within site."]
    return replace(cohort, subjects=subjects, notes=notes)


def _load(
    data: str | Path, data_dir: str | Path | None, atlas: str | None, unlabelled: bool
) -> Cohort:
    if is_cohort_file(data):
        from .cohort_file import load_cohort_file

        return load_cohort_file(user_path(data), _existing(data_dir), atlas, unlabelled)
    data = str(data)
    if "/" in data.partition(":")[0]:
        raise BenchError(
            f"--data takes a dataset's name or a .toml file. Got {data!r}. "
            "`bench data init DIR` drafts a cohort file for a folder."
        )
    part = resolve_part(data, "datasets")
    directory = _existing(data_dir)
    if directory is None and hasattr(part.factory, "downloads"):
        directory = fetched_folder(part)
        if not directory.is_dir():
            raise BenchError(
                f"{part.word} is not in {directory}. "
                f"Run `bench data fetch {part.word}`, or name its folder with --data-dir."
            )
    return part.create().load(directory, atlas)


def fetched_folder(dataset: Part) -> Path:
    from ...registry.io.files import data_folder

    return data_folder() / dataset.word


def _existing(data_dir: str | Path | None) -> Path | None:
    directory = None if data_dir is None else user_path(data_dir)
    if directory is not None and not directory.is_dir():
        problem = (
            "is a file. Give the folder that holds it" if directory.exists() else "does not exist"
        )
        raise BenchError(f"The data folder {directory} {problem}.")
    return directory


def split_cohort(cohort: Cohort, split: str | Sequence[Fold] | None) -> tuple[str, list[Fold]]:
    """The split's canonical name, and its folds, checked for leaks."""
    if cohort.unlabelled:
        raise BenchError(f"{cohort.name} has unlabelled subjects, who can only be predicted.")
    if split is None:
        split = "official" if cohort.holdout else "kfold"
    if isinstance(split, str):
        part = resolve_part(split, "splits")
        grouped = as_families(cohort, keep_holdout=getattr(part.factory, "published", False))
        name, folds = part.name, list(part.create().split(grouped))
    else:
        name, folds = "custom", list(split)
    if not folds:
        raise BenchError(f"The split {name} has no folds.")
    for index, fold in enumerate(folds):
        fold.check(cohort, f"Fold {index} of {name}")
    return name, folds
