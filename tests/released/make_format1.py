"""Writes format1.tar.xz: what commit 59464c9 stores, from a made-up lab. Run it at that commit."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import numpy as np

from boldbench.benchmark import compare, explain, leaderboard, predict, sweep

COHORT = """name = "{name}"
series = "series/{{subject}}.csv"
tr = 2.0

[participants]
file = "participants.csv"
id = "id"
label = "diagnosis"
positive = ["ADHD"]
negative = ["control"]
site = "scanner"
phenotypes = ["age", "sex"]
"""
SUITE = """name = "study"
data = "lab/cohort.toml"
split = "kfold2"
models = ["site", "pheno", "tangent", "mine"]

[[grid]]
model = "enc_roi:width=8,hidden=8,heads=1,depth=1+rank3+logit"
seeds = [0, 1]
phenotypes = false
recipe = { epochs = 2, crop = 20, precision = "float32" }

[[grid]]
model = "corr"
corr.c = [0.1, 10]
"""
PLUGIN = """from boldbench.plugins.baselines.connectome import Correlation
from boldbench.registry import register


@register("baselines", "mine")
class Mine(Correlation):
    kind = "pearson"
"""


def write_lab(name, count, seed):
    rng, rows = np.random.RandomState(seed), ["id,diagnosis,scanner,age,sex"]
    Path(name, "series").mkdir(parents=True)
    for number in range(count):
        case, series = number % 2, rng.normal(size=(40, 5))
        series[:, 1] += 0.6 * case * series[:, 0]
        np.savetxt(f"{name}/series/{name}{number:02}.csv", series, "%.2f", ",")
        cells = ("control", "ADHD")[case], "AB"[number // 2 % 2], rng.randint(8, 16)
        rows.append(",".join(map(str, [f"{name}{number:02}", *cells, rng.choice(["F", "M"])])))
    Path(name, "participants.csv").write_text("\n".join(rows) + "\n")
    Path(name, "cohort.toml").write_text(COHORT.format(name=name))


archive = Path(__file__).resolve().with_name("format1.tar.xz")
os.mkdir(folder := "/tmp/format1")
os.chdir(folder)
write_lab("lab", 48, 0)
write_lab("new", 12, 1)
Path("study.toml").write_text(SUITE)
Path("mine.py").write_text(PLUGIN)
results = sweep("study.toml", jobs=0, plugins=["mine.py"]).results
leaderboard()
expected = {
    str(result.folder): {
        "metrics": vars(result.metrics),
        "minus_site": compare(result, results[0]).difference.value,
        "predicted": predict(result, "new/cohort.toml", out="scratch").scores.tolist(),
        "importance": explain(result, out="scratch").rois.value.tolist(),
    }
    for result in results
}
Path("expected.json").write_text(json.dumps(expected, indent=1))
shutil.rmtree("scratch")
with tarfile.open(archive, "w:xz") as file:
    for name in sorted(os.listdir()):
        file.add(name)
shutil.rmtree(folder)
