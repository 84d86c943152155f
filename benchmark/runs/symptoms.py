"""Signs that a network did not learn, from its training and validation sets alone."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ..output.words import counted
from ..stats.metrics import THRESHOLD
from ..training.context import Fit
from .store import FinishedJob

DIVERGED, CONSTANT = "diverged", "never beat the constant prediction"
ONE_CLASS, IMPROVING = "gave everyone one class", "was still improving at its last epoch"
ADVICE = {
    DIVERGED: "Try a lower learning rate (--set lr=...), --set warmup=0.1 or --set clip=1.",
    CONSTANT: (
        "If its training loss falls, it is overfitting: try --set random_sign=true, or a smaller "
        "network. If not, try another learning rate (--set lr=...), or a transformer with "
        "+logit+tuned. If tangent is at chance too, the cohort may have too little signal."
    ),
    ONE_CLASS: "Its accuracy then says nothing, so use the AUC. Try --set balanced=true.",
    IMPROVING: "Try more epochs (--set epochs=...), or a higher learning rate (--set lr=...).",
}

GAIN = 0.01  # the share of the constant's loss that a network must save to have beaten it
BLOWN_UP = 2.0  # times the constant's loss
# The fall in validation loss, over the last fifth of training, that counts. So does a tenth of the
# whole fall, since a low rate makes every change small.
PROGRESS = 0.002


def symptoms(job: FinishedJob) -> list[str]:
    """Those of any of its networks, in the order of `ADVICE`."""
    found = {symptom for fit in job.provenance.networks for symptom in _of_curves(fit)}
    if job.validation_scores and len({s > THRESHOLD for s in job.validation_scores}) == 1:
        found.add(ONE_CLASS)
    return [symptom for symptom in ADVICE if symptom in found]


def warnings(jobs: Sequence[FinishedJob]) -> list[str]:
    counts = Counter(symptom for job in jobs for symptom in symptoms(job))
    return [
        f"In {counts[symptom]} of {counted(len(jobs), 'job')}, the network {symptom}. {advice}"
        for symptom, advice in ADVICE.items()
        if counts[symptom]
    ]


def is_fully_checked(job: FinishedJob) -> bool:
    """Format 1 stored too little of training."""
    return all(fit.training_losses for fit in job.provenance.networks)


def _of_curves(fit: Fit) -> Iterator[str]:
    losses, constant = fit.validation_losses, fit.constant_loss
    if constant is not None:
        # Both must be high: overfitting raises only one, and a loss with a penalty only the other.
        if np.minimum(fit.training_losses, losses).max() > BLOWN_UP * max(constant, np.log(2)):
            yield DIVERGED
        if min(losses) > (1 - GAIN) * constant:
            yield CONSTANT
    earlier = losses[: -max(len(losses) // 5, 1)] or [constant or np.inf]
    enough = min(PROGRESS, (earlier[0] - losses[-1]) / 10)
    if losses[-1] == min(losses) and losses[-1] < min(earlier) - enough:
        yield IMPROVING
