"""Phenotypes that restate the diagnosis, and so would give any model a perfect score."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator

from ...registry import BenchError, Cohort

CHANCE = 0.005  # a pattern that shuffled labels would show more often than this is no evidence


def giveaways(cohort: Cohort, inputs: Collection[str] = ("phenotypes", "motion")) -> list[str]:
    """The columns among these inputs whose value tells every subject's label."""
    labelled = [s for s in cohort.subjects if s.id not in cohort.unlabelled]
    labels = [subject.label for subject in labelled]
    names: dict[str, list[str]] = defaultdict(list)  # a phenotype of words has one for each level
    for name in cohort.phenotypes if "phenotypes" in inputs else ():
        column = name.rpartition("=")[0]
        names[column if column in cohort.levels else name].append(name)
    columns = {
        column: [tuple(s.phenotypes[n] for n in own if n in s.phenotypes) for s in labelled]
        for column, own in names.items()
    }
    if "motion" in inputs:
        columns["head motion"] = [() if s.motion is None else (s.motion,) for s in labelled]
    return [
        column
        for column, values in columns.items()
        if min(_log_chances(values, labels), default=0) < math.log(CHANCE)
    ]


def refuse_giveaways(
    cohort: Cohort, inputs: Collection[str], covariates: Collection[str] = ()
) -> None:
    read = {"head motion" if name == "motion" else name.partition("=")[0] for name in covariates}
    as_covariates = [column for column in giveaways(cohort) if column in read] if read else []
    if columns := giveaways(cohort, inputs) or as_covariates:
        raise BenchError(
            f"In {cohort.name}, {' and '.join(map(repr, columns))} tells every subject's label, so "
            "a model that reads it would score 1.000 and show nothing. Remove it from the "
            "cohort's phenotypes, or give --no-phenotypes."
        )


def _log_chances(values: list[tuple[float, ...]], labels: list[int]) -> Iterator[float]:
    """For each way in which the values part cases from controls, how likely that is by chance."""
    known = {(bool(value), label) for value, label in zip(values, labels, strict=True)}
    if known in ({(True, 1), (False, 0)}, {(True, 0), (False, 1)}):  # for one group alone
        yield math.log(2) - math.log(math.comb(len(labels), sum(labels)))
    controls, cases = (
        [value for value, label in zip(values, labels, strict=True) if value and label == wanted]
        for wanted in (0, 1)
    )
    if cases and controls and not {*cases} & {*controls}:
        orders = math.log(math.comb(len(cases) + len(controls), len(cases)))
        if max(cases) < min(controls) or max(controls) < min(cases):
            yield math.log(2) - orders
        elif (levels := len({*cases, *controls})) <= (len(cases) + len(controls)) / 4:
            yield levels * math.log(2) - orders
