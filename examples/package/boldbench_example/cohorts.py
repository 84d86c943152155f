"""A dataset and a split."""

from pathlib import Path

import numpy as np

from boldbench.registry import Cohort, Fold, Run, Subject, stratify


class Waves:
    """Noise, to which cases add one wave that all their ROIs share."""

    def load(self, directory: Path | None, atlas: str | None) -> Cohort:
        rng, wave = np.random.default_rng(0), np.sin(np.arange(80) / 2)[:, None]
        subjects = [
            Subject(f"wave{n}", n % 2, "lab", [Run(rng.normal(size=(80, 10)) + n % 2 * wave, 2.0)])
            for n in range(100)
        ]
        return Cohort("waves", subjects, list("ABCDEFGHIJ"), simulated=True)


class Halves:
    """One fold, which tests on half of the cohort."""

    def split(self, cohort: Cohort) -> list[Fold]:
        tested, _ = stratify(cohort, range(len(cohort)), 2, "halves")
        return [Fold.holding_out(cohort, tested, seed=0)]
