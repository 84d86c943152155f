"""Loading a cohort, and splitting it, by name."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...registry import BenchError, Cohort, Fold, Subject
from ...registry.naming.discovery import entries
from ...registry.naming.parts import Part, resolve_part
from ...registry.paths import user_path
from ...registry.protocols import Fetchable
from .request import CohortRequest
from .selection import relabelled, subset
from .transfer import with_test_set
from .twins import as_families


def load_cohort(
    data: str | Path | Cohort = "demo",
    data_dir: str | Path | None = None,
    atlas: str | None = None,
    permute_labels: int | None = None,
    unlabelled: bool = False,
    **selection: Any,
) -> Cohort:
    """The cohort that `--data` and the options beside it name, such as `where` and `target`.

    With `unlabelled`, a cohort file keeps those who are neither case nor control, to be scored.
    """
    return load(CohortRequest.of(data, data_dir, atlas, permute_labels, **selection), unlabelled)


def load(request: CohortRequest, unlabelled: bool = False) -> Cohort:
    seed = request.permute_labels
    if seed is not None and seed < 0:
        raise BenchError(f"Labels are permuted by a seed of 0 or more. Got {seed}.")
    cohort = request.made or _read(request, unlabelled)
    if request.test:
        test = load(on_atlas(request.test, cohort.atlas))
        cohort = with_test_set(cohort, test, request.same_rois)
    if request.where:
        cohort = subset(cohort, request.where)
    if request.target:
        cohort = relabelled(cohort, request.target)
    return cohort if seed is None else permuted(cohort, seed)


def on_atlas(request: CohortRequest, atlas: str | None) -> CohortRequest:
    """A dataset that names no atlas of its own is read on this one."""
    if request.atlas is None and not request.is_file and reads_files(request):
        return replace(request, atlas=atlas)
    return request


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
    return cohort.changed(subjects=subjects, notes=notes)


def _read(request: CohortRequest, unlabelled: bool) -> Cohort:
    data, data_dir, atlas = request.data or "", request.data_dir, request.atlas
    if request.is_file:
        from .cohort_file import load_cohort_file

        return load_cohort_file(user_path(data), _existing(data_dir), atlas, unlabelled)
    if "/" in data.partition(":")[0]:
        raise BenchError(
            f"--data takes a dataset's name or a .toml file. Got {data!r}. "
            "`bench data init DIR` drafts a cohort file for a folder."
        )
    part = resolve_part(data, "datasets")
    directory = _existing(data_dir)
    if directory is None and isinstance(part.factory, Fetchable):
        directory = fetched_folder(part)
        if not directory.is_dir():
            raise BenchError(
                f"{part.word} is not in {directory}. "
                f"Run `bench data fetch {part.word}`, or name its folder with --data-dir."
            )
    cohort = part.create().load(directory, atlas)
    return cohort.with_public_labels() if part.traits.public_labels else cohort


def reads_files(request: CohortRequest) -> bool:
    """False for a dataset that says it is `simulated`, which has no folder and no atlas."""
    if request.data is None or request.is_file:
        return True
    return not resolve_part(request.data, "datasets").traits.simulated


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


def default_split(published: bool) -> str:
    """For a cohort with a published test set, or for one without."""
    parts = (resolve_part(entry.name, "splits") for entry in entries(["splits"]) if entry.built_in)
    return next(p.word for p in parts if p.traits.default and p.traits.published == published)


def split_cohort(cohort: Cohort, split: str | Sequence[Fold] | None) -> tuple[str, list[Fold]]:
    """The split's canonical name, and its folds, checked for leaks."""
    if cohort.unlabelled:
        raise BenchError(f"{cohort.name} has unlabelled subjects, who can only be predicted.")
    if split is None:
        split = default_split(published=bool(cohort.holdout))
    if isinstance(split, str):
        part = resolve_part(split, "splits")
        grouped = as_families(cohort, keep_holdout=part.traits.published is True)
        name, folds = part.name, list(part.create().split(grouped))
    else:
        name, folds = "custom", list(split)
    if not folds:
        raise BenchError(f"The split {name} has no folds.")
    for index, fold in enumerate(folds):
        fold.check(cohort, f"Fold {index} of {name}")
    return name, folds
