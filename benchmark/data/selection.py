"""`--where` and `--target`: a part of a cohort, and another label for it."""

from collections.abc import Sequence
from dataclasses import replace

from ...registry import BenchError, Cohort, Subject
from .conditions import Condition, distinct, parse, parse_target, values_of


def subset(cohort: Cohort, where: Sequence[str]) -> Cohort:
    """Those who meet every condition. Someone whose value is not known does not."""
    met = {text: parse(text).holds(cohort) for text in where}
    reasons = [
        next((f"not known to have {text}" for text in met if not met[text][row]), None)
        for row in range(len(cohort))
    ]
    return _keeping(cohort, cohort.subjects, reasons, " and ".join(where))


def relabelled(cohort: Cohort, target: str) -> Cohort:
    """The phenotype becomes the label, and so is no longer an input."""
    parsed = parse_target(target)
    condition = parsed if isinstance(parsed, Condition) else _second_value(cohort, parsed)
    labels, columns = condition.holds(cohort), cohort.columns(condition.word)
    if columns == ["site"]:
        raise BenchError("The site cannot be the target, since cases are compared within site.")
    subjects = [
        replace(
            subject,
            label=int(bool(label)),
            phenotypes={k: v for k, v in subject.phenotypes.items() if k not in columns},
            motion=None if columns == ["motion"] else subject.motion,
        )
        for subject, label in zip(cohort.subjects, labels, strict=True)
    ]
    reasons = [f"with no {condition.word}" if label is None else None for label in labels]
    kept = _keeping(cohort, subjects, reasons, str(condition))
    return kept.changed(
        notes=[f"The target is not the diagnosis: a case is someone with {condition}."],
        levels={k: v for k, v in cohort.levels.items() if k != columns[0].rpartition("=")[0]},
        unlabelled=frozenset(),
    )


def _second_value(cohort: Cohort, word: str) -> Condition:
    values = distinct(values_of(cohort, word))
    spelled = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
    if len(values) != 2:
        sign = ">" if isinstance(values[0], float) else "="
        raise BenchError(
            f"Labels are binary, and {word} has {len(values)} values here. Say who is a case, as "
            f'in --target "{word}{sign}{spelled[(len(values) - 1) // 2]}".'
        )
    return Condition(word, "=", spelled[1])


def _keeping(
    cohort: Cohort, subjects: Sequence[Subject], reasons: Sequence[str | None], asked: str
) -> Cohort:
    left_out, kept = {reason: [*ids] for reason, ids in cohort.left_out.items()}, []
    for subject, reason in zip(subjects, reasons, strict=True):
        if reason is None:
            kept.append(subject)
        else:
            left_out.setdefault(reason, []).append(subject.id)
    if not kept:
        raise BenchError(f"Nobody in {cohort.name} has {asked}.")
    ids = {subject.id for subject in kept}
    repaired = {what: [id for id in own if id in ids] for what, own in cohort.repaired.items()}
    return cohort.changed(
        subjects=kept,
        left_out=left_out,
        holdout=cohort.holdout & ids,
        unlabelled=cohort.unlabelled & ids,
        repaired={what: own for what, own in repaired.items() if own},
    )
