"""Matching a new cohort to saved models: its ROIs, its phenotypes, and who was trained on."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from ...registry import BenchError, Cohort, Subjects
from ...registry.io import id_key
from ...registry.subjects import COVARIATE
from ..data import same_scan
from ..data.images import check_images
from ..runs.format1 import scan_mark
from ..runs.record import Record
from ..runs.store import Training


def as_trained(cohort: Cohort, record: Record, trainings: list[Training]) -> Subjects:
    """With the phenotypes and covariates of training, in their order."""
    everyone = range(len(cohort))
    subjects = Subjects.of(cohort, everyone, record.inputs)
    if "motion" in (*record.inputs, *record.covariates) and not cohort.columns("motion"):
        raise BenchError(f"The models read head motion, and {cohort.name} has no measure of it.")
    if "images" in record.inputs:
        check_images(cohort)
    given = dict(subjects.columns)
    if "phenotypes" in record.inputs:
        given["phenotypes"] = _phenotypes(cohort, trainings[0].phenotypes, trainings)
    for word, names in record.covariates.items():
        if names in (["site"], ["motion"]):
            given |= Subjects.of(cohort, everyone, (), {word: names}).columns
        else:
            given[COVARIATE + word] = _phenotypes(cohort, names, trainings)
    return dataclasses.replace(subjects, columns=given)


def _phenotypes(cohort: Cohort, names: list[str], trainings: list[Training]) -> NDArray[np.float64]:
    known = Subjects.of(cohort, range(len(cohort)), ["phenotypes"]).phenotypes
    has, columns = dict(zip(cohort.phenotypes, known.T, strict=True)), []
    _require_known_levels(cohort, trainings[0])
    for name in names:
        column, equals, _ = name.partition("=")
        # A level of a worded phenotype that nobody here has.
        absent = [0 * values for key, values in has.items() if key.startswith(f"{column}=")]
        if name not in has and not (equals and absent):
            raise BenchError(
                f"The models read the phenotypes {', '.join(names)}, and {cohort.name} has "
                f"{', '.join(has) or 'none'}. Name and code {name} as in training, or use a result "
                "that was run with --no-phenotypes."
            )
        columns.append(has[name] if name in has else absent[0])
        _require_same_codes(name, columns[-1], trainings)
    return np.column_stack(columns)


def _require_known_levels(cohort: Cohort, training: Training) -> None:
    """A word that training never saw would be coded as its first level."""
    for column, words in cohort.levels.items():
        coded = [n.partition("=")[2] for n in training.phenotypes if n.startswith(f"{column}=")]
        if not coded:
            continue
        # Format 1 did not keep the first level. All that is known of it is that it sorts first.
        known = training.levels.get(column) or [*[w for w in words if w < min(coded)][:1], *coded]
        if unknown := [word for word in words if word not in known]:
            raise BenchError(
                f"In {cohort.name}, {column} has {' and '.join(map(repr, unknown))}, which the "
                "models never saw. Write it as in training: "
                f"{', '.join(training.levels.get(column, coded))}."
            )


def _require_same_codes(name: str, values: NDArray[np.float64], trainings: list[Training]) -> None:
    """Such as sex as 1 and 2, where training had 0 and 1."""
    if all(name in training.codes for training in trainings):
        low, high = trainings[0].codes[name]
        if len(outside := values[(values < low) | (values > high)]):
            raise BenchError(
                f"The models know {name} only as {low:g} or {high:g}, and here it is also "
                f"{outside[0]:g}. Code it as in training."
            )


def seen_in_training(
    cohort: Cohort, trainings: list[Training], name: str
) -> tuple[NDArray[np.bool_], list[str]]:
    """Which models were fitted to whom: the same scan, or the same id in the same dataset."""
    keys = [id_key(subject.id) for subject in cohort.subjects]
    ids = ({*map(id_key, training.subjects)} for training in trainings)
    same_id = np.array([[key in own for key in keys] for own in ids])
    seen = _same_scans(cohort, trainings)
    if name == cohort.name and not cohort.simulated:
        seen |= same_id
    warnings = []
    if count := seen.any(0).sum():
        warnings.append(
            f"{count} of the {len(cohort)} subjects were seen in training. Each is scored by the "
            f"models that did not see them. The {seen.all(0).sum()} that every model saw are left "
            "out of the metrics."
        )
    if count := (np.any(same_id, 0) & ~seen.any(0)).sum():
        warnings.append(
            f"{count} subjects have the id of a training subject, but a different scan. If "
            "they are the same people, they were seen in training and the metrics are too "
            "high."
        )
    return seen, warnings


def _same_scans(cohort: Cohort, trainings: list[Training]) -> NDArray[np.bool_]:
    """Models × subjects."""
    stored = list(dict.fromkeys(text for training in trainings for text in training.excerpts))
    runs = [(row, run) for row, subject in enumerate(cohort.subjects) for run in subject.runs]
    excerpts = [*map(same_scan.from_text, stored), *(same_scan.excerpt(run) for _, run in runs)]
    numbers = same_scan.scan_numbers(excerpts)
    number_of = dict(zip(stored, numbers, strict=False))
    marks = [scan_mark(run) for _, run in runs] if any(t.scans for t in trainings) else None
    seen = np.zeros((len(trainings), len(cohort)), bool)
    rows = np.array([row for row, _ in runs])
    for model, training in enumerate(trainings):
        known = np.isin(numbers[len(stored) :], [number_of[text] for text in training.excerpts])
        if marks:
            known |= np.isin(marks, training.scans)
        seen[model, rows[known]] = True
        if digests := {*training.images}:
            seen[model] |= [any(i.digest in digests for i in s.images) for s in cohort.subjects]
    return seen
