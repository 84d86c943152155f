"""The scores of every built-in model, part and recipe key on a tiny cohort.

After raising a plugin's `version`, or adding a case, `python tests/fixed_scores.py` writes
fixed_scores.json again. It refuses to record other scores for the same version.
"""

import functools
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import logit

from boldbench.benchmark import describe, run
from boldbench.registry import Cohort, Run, Subject

FILE = Path(__file__).with_suffix(".json")
IMAGES = "demo:subjects=20,rois=4,frames=40,sites=2,images=true"
SIZES = "width=16,hidden=16,heads=2"
SMALL = f"enc_dec:{SIZES}"
ONE_VIEW = f"enc_roi:{SIZES},depth=1"
VOXELS = ("cnn3d_like", "cnn4d_like", "em_mi_like", "staae_like", "trans3d_like")
RELEASED_SC_CNN = "sc_cnn:width=32,standardize=false+conv2"
MODELS = [
    *("majority", "site", "sex", "pheno", "pheno_site", "motion", "length"),
    *(
        "corr",
        "partial",
        "tangent",
        "corr:classifier=svm",
        "stack",
        "corr+combat",
        "corr+deconfound",
    ),
    *("mean_mlp", "mean_lstm:width=16", "brainnetcnn", "bnt", "bolt", "deepfmri", "fcnet"),
    *("stcal_like:width=16", "fc_hat_like:neighbours=3,clusters=3", "timm:model=test_resnet"),
    *("spectrum", "sc_cnn", "sc_cnn+additive", "sc_cnn+bilstm", "sc_cnn+dense", RELEASED_SC_CNN),
    *("gcn", "bqn", *VOXELS),
    *(SMALL, f"{SMALL},reverse=true", f"enc_time:{SIZES}", ONE_VIEW),
    *(f"{SMALL}+{part}" for part in ("cnn", "conv", "fc", "frame", "coattn2", "additive")),
    *(f"{SMALL}+{mask}" for mask in ("local3", "rank3", "random3", "dilated3")),
    *(f"{ONE_VIEW}+{part}" for part in ("logit", "attnpool", "tuned")),
]
RECIPES = [
    {"optimizer": "adamw", "weight_decay": 5}, {"weight_decay": 0.1}, {"lr": 3e-3},
    {"warmup": 0.5, "warm_from": 0.3}, {"decay_to": 0.1}, {"batch_size": 5}, {"balanced": True},
    {"mixup": 1}, {"epochs": 12, "patience": 1}, {"crop": 45}, {"repeats": 2}, {"test_crops": 3},
    {"clip": 1e-6}, {"keep": "last", "epochs": 12}, {"random_sign": True},
    {"calibrate": True}, {"tr": 3},
    {"kernels": "reference"},
]  # fmt: skip
# Enough steps for every layer to matter, in a type that all machines round alike.
BRIEF = {"epochs": 2, "lr": 1e-3, "batch_size": 12, "precision": "float32"}
# Batch norm needs many steps for its statistics, and magnifies rounding unless they are small.
WITH_BATCH_NORM = ("deepfmri", "fcnet", "timm", "gcn")
STANDARDIZED = ("sc_cnn", "sc_cnn+additive", "sc_cnn+bilstm", "sc_cnn+dense")  # which does so too
GENTLE = {"lr": 1e-5, "batch_size": 4, "repeats": 3}

CASES = {model: (model, {}) for model in MODELS} | {
    " ".join(f"{key}={value}" for key, value in recipe.items()): (ONE_VIEW, recipe)
    for recipe in RECIPES
}


@functools.cache
def cohort():
    """Two sites, two TRs, runs of many lengths, a flat ROI and a missing phenotype."""
    rng, subjects = np.random.RandomState(0), []
    for number in range(40):
        label, site, runs = int(number % 5 < 2), number % 2, []
        for _ in range(1 + (number % 4 == 0)):
            series = rng.normal(size=(rng.randint(50, 80), 8)).cumsum(0) * 0.2
            series += rng.normal(size=series.shape)
            series[:, 1] += 0.3 * label * series[:, 0]
            series[:, 7] *= number != 3
            runs.append(Run(series, (2.0, 1.5)[site]))
        phenotypes = {"age": rng.normal(12 - label), "sex": number % 3 % 2 if number else np.nan}
        subjects.append(Subject(f"s{number:02}", label, "AB"[site], runs, phenotypes, rng.rand()))
    return Cohort("tiny", subjects, list("abcdefgh"))


def measure(case):
    """What identifies the model of this case, and the logits of one fold."""
    model, recipe = CASES[case]
    if describe(model).recipe is not None:
        recipe = (
            BRIEF
            | (GENTLE if model.startswith(WITH_BATCH_NORM) or model in STANDARDIZED else {})
            | recipe
        )
    with tempfile.TemporaryDirectory() as out:
        options = {"split": "kfold", "folds": [1], "device": "cpu", "quiet": True}
        result = run(
            model, IMAGES if model in VOXELS else cohort(), recipe=recipe, out=out, **options
        )
    return identity(result), logit(result.predictions.score).round(6).tolist()


def identity(result):
    record = result.experiment
    versions = (f"{word} {plugin.version}" for word, plugin in record.plugins.items())
    return ", ".join([*versions, f"protocol {record.protocol}"])


def moved(found, recorded):
    """By more than another processor's rounding would."""
    return not np.allclose(found, recorded, rtol=0, atol=5e-6 + 0.005 * np.std(recorded))


if __name__ == "__main__":
    table = json.loads(FILE.read_text()) if FILE.exists() else {}
    for case in CASES:
        versions, logits = measure(case)
        if case not in table or table[case]["versions"] != versions:
            table[case] = {"versions": versions, "logits": logits}
        elif moved(logits, table[case]["logits"]):
            sys.exit(f"The scores of {case} moved. Raise a version first: {versions}.")
    lines = (f" {json.dumps(case)}: {json.dumps(table[case])}" for case in CASES)
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
