"""Coverage and false positives of the statistics, with the models refitted in every cohort.

`python tests/simulation.py` prints the table in docs/statistics.md.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from boldbench.benchmark.report.entries import Design
from boldbench.benchmark.stats.resampling import Bootstrap, difference

PREVALENCES = (0.3, 0.45, 0.6, 0.5)  # by site


@dataclass(frozen=True)
class World:
    split: str  # kfold, loso or official
    effect: float  # the distance between the groups' means, in each model's own features
    seeds: int  # 0 for a model that draws nothing
    features: int = 40
    sites: int = 4
    subjects: int = 300

    def rates(self, cohorts, widened=True):
        """The shares of 95% intervals that hold the truth, and of equal models called unequal."""
        trials = [self._trial(np.random.default_rng(n), widened) for n in range(cohorts)]
        return np.mean(trials, 0).tolist()

    def _trial(self, rng, widened):
        site = np.arange(self.subjects) % self.sites
        label = (rng.random(self.subjects) < np.take(PREVALENCES, site)).astype(int)
        place = np.lexsort((label, site)).argsort()
        fold = {"kfold": place % 5, "loso": site, "official": place % 3 * -1}[self.split]
        tested = fold >= 0
        design = Design("", label[tested], site[tested], fold[tested], np.empty(0))
        bootstrap = Bootstrap(design, resamples=400)
        bootstrap.widening = bootstrap.widening if widened else 1
        (first, truth), (second, _) = (self._fit(rng, label, fold) for _ in range(2))
        first, second = (bootstrap.auc(s[:, tested], design.cell) for s in (first, second))
        low, high = first.interval
        return low <= truth <= high, difference(first, second, self.seeds > 0).p < 0.05

    def _fit(self, rng, label, fold):
        """Ridge regression's held-out scores, and the true AUC of the fits that gave them."""
        shift = np.full(self.features, self.effect / self.features**0.5)
        features = rng.standard_normal((len(label), self.features)) + np.outer(label, shift)
        scores, truths = np.zeros((self.seeds or 1, len(label))), []
        for row, held in itertools.product(scores, np.unique(fold[fold >= 0])):
            x, y = features[fold != held], label[fold != held]
            x = x - x.mean(0)
            if self.features < len(y):
                weights = np.linalg.solve(x.T @ x + 100 * np.eye(self.features), x.T @ y)
            else:  # as for a connectome, whose penalty is heavy
                weights = x.T @ (y - y.mean())
            if self.seeds:  # as a network's start and its batches would
                weights += rng.standard_normal(self.features) * weights.std()
            row[fold == held] = features[fold == held] @ weights
            truths.append(ndtr(weights @ shift / np.linalg.norm(weights) / 2**0.5))
        return scores, np.mean(truths)


if __name__ == "__main__":
    for world in (
        World("kfold", 0, 0, features=1000, sites=1),
        World("kfold", 0, 0),
        World("kfold", 1, 0),
        World("kfold", 1, 3),
        World("loso", 0, 0),
        World("loso", 1, 2),
        World("official", 0, 0),
        World("official", 1, 0),
        World("official", 1, 3),
    ):
        rates = world.rates(2000) + world.rates(2000, widened=False)
        print(world, *(f"{rate:.1%}" for rate in rates), flush=True)
