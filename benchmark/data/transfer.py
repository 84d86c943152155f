"""`--test-data`: two cohorts as one, whose test set is the second."""

import dataclasses
from collections.abc import Iterable
from dataclasses import replace

from ...registry import BenchError, Cohort, Subject
from ...registry.io import id_key
from .twins import find_twins


def with_test_set(training: Cohort, test: Cohort, same_rois: bool) -> Cohort:
    require_same_rois(list(training.rois), training.atlas, test, same_rois)
    shared = {id_key(s.id) for s in training.subjects} & {id_key(s.id) for s in test.subjects}
    if shared and training.name == test.name and not training.simulated:
        raise BenchError(
            f"{len(shared)} subjects of {test.name} are in both --data and --test-data. Choose "
            "parts that do not overlap."
        )
    prefix, phenotypes = "test/" * bool(shared), _coded_alike(training, test)

    def kept(subject: Subject) -> Subject:
        return replace(
            subject, phenotypes={k: v for k, v in subject.phenotypes.items() if k in phenotypes}
        )

    tested = [
        replace(kept(s), id=prefix + s.id, group=s.group and f"test/{s.group}")
        for s in test.subjects
    ]
    notes = [
        *training.notes,
        f"All of it is trained on. {test.name} is tested: {len(test)} subjects.",
    ]
    if others := sorted({*training.phenotypes} - phenotypes):
        notes.append(
            f"Left out, as {test.name} lacks it or codes it otherwise: {', '.join(others)}."
        )
    both = dataclasses.replace(
        training,
        subjects=[*map(kept, training.subjects), *tested],
        holdout=frozenset(subject.id for subject in tested),
        notes=notes,
        left_out={
            **training.left_out,
            **{f"of {test.name}, {why}": ids for why, ids in test.left_out.items()},
        },
    )
    for rows in find_twins(both):
        ids = [both.subjects[row].id for row in rows]
        if 0 < len(both.holdout.intersection(ids)) < len(ids):
            raise BenchError(
                f"{' and '.join(ids[:5])} have the same scan, so it would be used for both "
                "training and testing. Remove it from --data or from --test-data."
            )
    return both.with_public_labels() if training.public_labels and test.public_labels else both


def _coded_alike(training: Cohort, test: Cohort) -> set[str]:
    """The phenotypes that both have. Sex as 1 and 2 is not sex as 0 and 1."""

    def alike(name: str) -> bool:
        ours, theirs = (
            {s.phenotypes[name] for s in c.subjects if name in s.phenotypes}
            for c in (training, test)
        )
        column = name.rpartition("=")[0]
        same_words = [*training.levels.get(column, ())] == [*test.levels.get(column, ())]
        return same_words and (
            len(ours) != 2 or min(ours) <= min(theirs) <= max(theirs) <= max(ours)
        )

    return {name for name in training.phenotypes if name in test.phenotypes and alike(name)}


def require_same_rois(rois: list[str], atlas: str | None, cohort: Cohort, vouched: bool) -> None:
    def described(ids: Iterable[str], name: str | None) -> str:
        ids = list(ids)
        return f"{len(ids)} ROIs of {name or 'an unnamed atlas'} ({', '.join(ids[:3])}, ...)"

    both = (
        f"The models were trained on {described(rois, atlas)}, and {cohort.name} has "
        f"{described(cohort.rois, cohort.atlas)}."
    )
    if len(rois) != len(cohort.rois):
        raise BenchError(f"{both} These are different parcellations.")
    # A file with no header numbers its ROIs from 1, whatever the atlas calls them.
    numbered = [str(place + 1) for place in range(len(rois))] in (rois, list(cohort.rois))
    same_ids = rois == list(cohort.rois) or (atlas is not None and numbered)
    if not vouched and not (same_ids and (atlas or "").lower() == (cohort.atlas or "").lower()):
        raise BenchError(f"{both} If they are the same regions in one order, give --same-rois.")
