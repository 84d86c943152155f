"""How a result's networks trained, epoch by epoch, and how its scores lie."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..output.drawing import AMBER, BLUE, new_figure, short
from ..stats.metrics import Predictions
from .store import FinishedJob

if TYPE_CHECKING:
    import pandas

CURVES = ("training_loss", "validation_loss", "validation_auc", "learning_rate")
TITLES = ("Training loss", "Validation loss", "Validation AUC", "Learning rate")
MOST_IN_KEY = 10  # folds, which is as many colours as there are


def history_table(jobs: Sequence[FinishedJob]) -> "pandas.DataFrame":
    import pandas

    rows = [
        (job.fold, job.seed, network, epoch, *values, epoch == fit.best_epoch)
        for job in jobs
        for network, fit in enumerate(job.provenance.networks)
        for epoch, values in enumerate(itertools.zip_longest(*fit.curves), 1)
    ]
    table = pandas.DataFrame(rows, columns=["fold", "seed", "network", "epoch", *CURVES, "kept"])
    return table.astype(dict.fromkeys(CURVES, float))


def history_figure(jobs: Sequence[FinishedJob], title: str) -> Any:
    def draw(figure: Any) -> None:
        panels, key = figure.subplots(1, len(CURVES), sharex=True), {}
        for job in jobs:
            colour = f"C{job.fold % MOST_IN_KEY}"
            for fit in job.provenance.networks:
                for panel, values in zip(panels, fit.curves, strict=True):
                    (key[f"fold {job.fold}"],) = panel.plot(
                        range(1, len(values) + 1), values, "o-", color=colour,
                        linewidth=1, markersize=4, markevery=[fit.best_epoch - 1] if values else [],
                    )  # fmt: skip
                if fit.constant_loss is not None:
                    panels[1].axhline(fit.constant_loss, color=colour, linestyle=":", linewidth=0.8)
        panels[2].axhline(0.5, color="black", linestyle=":", linewidth=0.8)
        panels[3].set_ylim(bottom=0)
        for panel, name in zip(panels, TITLES, strict=True):
            panel.set(title=name, xlabel="Epoch")
            panel.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        if 1 < len(key) <= MOST_IN_KEY:
            figure.legend(key.values(), key.keys(), loc="outside right center")
        figure.suptitle(
            f"{short(title)}\nA line for each fold and seed. A dot is the epoch that was kept, "
            "and dotted lines are a constant prediction."
        )

    return new_figure((11, 3.2), draw)


def scores_figure(rows: Predictions, title: str) -> Any:
    def draw(figure: Any) -> None:
        axes, span = figure.subplots(), (rows.score.min(), rows.score.max())
        for label, name, colour in ((0, "controls", BLUE), (1, "cases", AMBER)):
            axes.hist(
                rows.score[rows.label == label], 25, range=span, color=colour, alpha=0.6, label=name
            )
        axes.set(title=short(title), xlabel="Score, when held out", ylabel="Predictions")
        axes.legend()

    return new_figure((6, 3.6), draw)
