"""Coverage and false positives of the statistics, with the models refitted in every cohort.

`python tests/simulation.py` prints the table in docs/statistics.md.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from boldbench.benchmark.stats.held_out import HeldOut
from boldbench.benchmark.stats.resampling import Bootstrap
from boldbench.benchmark.stats.significance import against_chance, difference

PREVALENCES = (0.3, 0.45, 0.6, 0.5)  # by site, in turn
ALIKE = 0.9  # the share of their features' variance that relatives have in common


def held_out(label, site, fold, subject=None, family=None):
    subject = np.arange(len(label)) if subject is None else subject
    family = subject if family is None else family
    return HeldOut(subject, fold, family, label, site, np.empty(0))


class Rates(NamedTuple):
    verdicts: float  # the share of cohorts that get one. The rest are shares of those.
    coverage: float  # of 95% intervals that hold the truth
    unequal: float  # of two equally good models that are called unequal
    unlike_chance: float  # of models with no signal whose AUC is called other than one half


@dataclass(frozen=True)
class World:
    split: str = "kfold"  # or loso, or official
    effect: float = 0  # the distance between the groups' means, in each model's own features
    seeds: int = 0  # 0 for a model that draws nothing
    features: int = 40
    sites: int = 4
    subjects: int = 300
    cases: int | None = None  # spread over the sites. Otherwise PREVALENCES decide.
    family: int = 1  # relatives share a site, most of their features, and their label
    mixed: bool = False  # unless each has a label of their own
    repeats: int = 1  # of kfold, with other folds each time

    def rates(self, cohorts, plain=False, resamples=400):
        """`plain` is a bootstrap of subjects that makes no allowance for cross-validation."""
        trials = [self._trial(np.random.default_rng(n), plain, resamples) for n in range(cohorts)]
        judged = [trial for trial in trials if trial]
        shares = np.mean(judged, 0).tolist() if judged else [np.nan] * 3
        return Rates(len(judged) / cohorts, *shares)

    def _trial(self, rng, plain, resamples):
        family = np.arange(self.subjects) // self.family
        site, unit = family % self.sites, np.arange(self.subjects) if self.mixed else family
        if self.cases is None:
            label = (rng.random(self.subjects)[unit] < np.take(PREVALENCES, site % 4)).astype(int)
        else:
            label = (family < self.cases).astype(int)
        tests = [*self._tests(rng, family, label, site)]
        rows, fold = np.concatenate(tests), np.repeat(range(len(tests)), [*map(len, tests)])
        people = held_out(label[rows], site[rows], fold, rows, None if plain else family[rows])
        bootstrap = Bootstrap(people, resamples)
        bootstrap.widening = 1 if plain else bootstrap.widening
        (first, truth), (second, _) = (self._fit(rng, label, family, tests) for _ in range(2))
        first, second = (bootstrap.auc(scores, people.cell) for scores in (first, second))
        if first is None or first.too_few:
            return None
        low, high = first.interval
        unequal = difference(first, second, self.seeds > 0).significant
        return low <= truth <= high, unequal, not self.effect and against_chance(first).significant

    def _tests(self, rng, family, label, site):
        """Each fold's test rows. Families are dealt whole, by site and label."""
        if self.split == "loso":
            yield from (np.flatnonzero(site == held) for held in range(self.sites))
            return
        firsts = slice(None, None, self.family)
        for _ in range(self.repeats):
            shuffle = rng.random(family[-1] + 1)
            place = np.lexsort((shuffle, label[firsts], site[firsts])).argsort()[family]
            if self.split == "official":
                yield np.flatnonzero(place % 3 == 0)
            else:
                yield from (np.flatnonzero(place % 5 == held) for held in range(5))

    def _fit(self, rng, label, family, tests):
        """Ridge regression's held-out scores, and the true AUC of the fits that gave them."""
        shift = np.full(self.features, self.effect / self.features**0.5)
        shared, own = rng.standard_normal((2, len(label), self.features))
        features = ALIKE**0.5 * shared[family] + (1 - ALIKE) ** 0.5 * own + np.outer(label, shift)
        trains = np.ones((len(tests), len(label)))  # folds × subjects
        for train, test in zip(trains, tests, strict=True):
            train[test] = 0
        sizes = trains.sum(1, keepdims=True)
        weights = trains * (label - (trains @ label)[:, None] / sizes) @ features
        if self.features < sizes.min():  # else the penalty is heavy, as for a connectome
            sums = trains @ features
            held = np.stack([features[test].T @ features[test] for test in tests])
            scatter = features.T @ features - held - sums[:, :, None] * (sums / sizes)[:, None]
            penalty = 100 * np.eye(self.features)
            weights = np.linalg.solve(scatter + penalty, weights[..., None])[..., 0]
        weights = weights[None]  # seeds × folds × features
        if self.seeds:  # as a network's start and its batches would
            noise = rng.standard_normal((self.seeds, *weights.shape[1:]))
            weights = weights + noise * weights.std(2, keepdims=True)
        scores = [weights[:, fold] @ features[test].T for fold, test in enumerate(tests)]
        truths = ndtr(weights @ shift / np.linalg.norm(weights, axis=2).clip(1e-12) / 2**0.5)
        return np.hstack(scores), truths.mean()


DESIGNS = {
    "`kfold`, one site, 1,000 features": World(features=1000, sites=1),
    "`kfold`": World(),
    "`kfold`, signal, 3 seeds": World(effect=1, seeds=3),
    "`loso`": World("loso"),
    "`loso`, signal, 2 seeds": World("loso", effect=1, seeds=2),
    "`official`": World("official"),
    "`official`, signal": World("official", effect=1),
    "`official`, signal, 3 seeds": World("official", effect=1, seeds=3),
    "`official`, 10 cases and 10 controls tested": World(
        "official", sites=1, subjects=60, cases=30
    ),
    "`kfold`, 10 cases of 100": World(sites=1, subjects=100, cases=10),
    "`loso`, 10 cases at 10 sites of 20": World("loso", sites=10, subjects=200, cases=10),
    "`loso`, 5 cases at 5 sites of 20: no verdict": World("loso", sites=5, subjects=100, cases=5),
    "`loso`, 20 sites of 2": World("loso", sites=20, subjects=40, cases=20),
    "`loso`, 30 sites of 6": World("loso", sites=30, subjects=180),
    "`kfold`, 50 families of 4": World(sites=2, subjects=200, family=4),
    "`kfold`, the same with mixed labels": World(sites=2, subjects=200, family=4, mixed=True),
    "`official`, 120 families of 3": World("official", sites=1, subjects=360, family=3),
    "`kfold`, 8 families of 20: no verdict": World(sites=1, subjects=160, family=20),
    "`kfold`, 10 repeats": World(subjects=120, sites=2, repeats=10),
    "`kfold`, 5 repeats, 500 features": World(subjects=120, sites=1, repeats=5, features=500),
}

if __name__ == "__main__":
    for name, world in DESIGNS.items():
        rates = [*world.rates(2000), world.rates(2000, plain=True).unequal]
        rates[3] = np.nan if world.effect else rates[3]
        cells = ["" if np.isnan(rate) else f"{rate:.1%}" for rate in rates]
        print(f"| {name.removesuffix(': no verdict')} | {' | '.join(cells)} |", flush=True)
