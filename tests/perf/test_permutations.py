"""`corr` with permutations or repeats, beside scikit-learn's own loop on the same features."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import (
    RepeatedStratifiedKFold,
    ShuffleSplit,
    cross_val_score,
    permutation_test_score,
)

from boldbench.benchmark import load_cohort, run
from boldbench.plugins.baselines._linear import STRENGTHS
from boldbench.registry.connectivity import connectivity, edges

PERMUTATIONS, REPEATS = 200, 10
TIMED = {"permutations": 3, "repeats": 1}  # of scikit-learn's, whose time is then scaled up
# Each of ours, and the same model in scikit-learn: with C chosen among 11, or with one C.
PEERS = {
    "corr": LogisticRegressionCV(
        Cs=STRENGTHS, cv=ShuffleSplit(1, test_size=0.2, random_state=0), scoring="neg_log_loss"
    ),
    "corr:c=10": LogisticRegression(alpha=0.1),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("who", ["ours", "scikit-learn"])
@pytest.mark.parametrize("model", PEERS)
@pytest.mark.parametrize("question", TIMED)
def test_many_fits(benchmark, adhd200_folder, question, model, who):
    cohort = load_cohort("adhd200", adhd200_folder, "aal")
    labels = [subject.label for subject in cohort.subjects]
    features = edges(connectivity([s.runs for s in cohort.subjects], "correlation")).astype(float)
    features = (features - features.mean(0)) / np.sqrt(features.var(0).sum())

    def ours():
        asked = {"permutations": PERMUTATIONS, "split": "kfold"}
        asked = asked if question == "permutations" else {"split": f"kfold:repeats={REPEATS}"}
        return run(model, cohort, force=True, quiet=True, **asked).metrics.auc

    def theirs():
        given = {"estimator": PEERS[model], "X": features, "y": labels, "scoring": "roc_auc"}
        if question == "permutations":
            return permutation_test_score(**given, n_permutations=TIMED[question])[0]
        folds = RepeatedStratifiedKFold(n_repeats=TIMED[question], random_state=0)
        return cross_val_score(**given, cv=folds).mean()

    whole, timed = {"permutations": (PERMUTATIONS + 1, 4), "repeats": (REPEATS, 1)}[question]
    benchmark.group = f"{model} with {question}. Multiply scikit-learn's by {whole / timed:g}"
    assert benchmark.pedantic(ours if who == "ours" else theirs, rounds=1) > 0.6
