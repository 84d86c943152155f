"""Folders as labs and pipelines lay them out. Of 30 people, the odd numbers are cases."""

import tomllib
from pathlib import Path

import numpy as np

from boldbench.benchmark import draft_cohort_file, load_cohort

PEOPLE, DX, ROIS = range(1, 31), ("control", "ADHD"), list("abcdefghij")


def signal(seed, frames=80):
    return np.random.default_rng(seed).normal(size=(frames, 10)).round(5)


def place(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return Path(name)


def write(name, values, header=(), sep=",", blank="nan"):
    lines = [header] * bool(header) + [[f"{value:.5f}" for value in row] for row in values]
    place(name).write_text("".join(sep.join(line) + "\n" for line in lines).replace("nan", blank))


def write_all(name="ts/{:03}.csv", **options):
    for n in PEOPLE:
        write(name.format(n), signal(n), **options)


def sheet(header="participant_id,diagnosis", rows=None, encoding="utf-8", name="participants.csv"):
    rows = rows or [(f"{n:03}", DX[n % 2]) for n in PEOPLE]
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    place(name).write_text("\n".join(lines), encoding)


def sheet_with(header, cells, **options):
    rows = [(f"{n:03}", DX[n % 2], *cells(n)) for n in PEOPLE]
    sheet(f"participant_id,diagnosis,{header}", rows, **options)


def drafted():
    return tomllib.loads(draft_cohort_file(".").read_text("utf-8"))


def loaded(*replacements, **options):
    """The drafted cohort, after these edits to its file."""
    path = Path("cohort.toml")
    text = (path if path.exists() else draft_cohort_file(".")).read_text("utf-8")
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new, 1)
    path.write_text(text, "utf-8")
    return load_cohort(path, **options)


def assert_is_the_signal(cohort):
    """Each subject has their own label, and exactly their own ROIs."""
    assert len(cohort) == len(PEOPLE)
    for n, subject in zip(PEOPLE, cohort.subjects, strict=True):
        expected = (signal(n) - signal(n).mean(0)) / signal(n).std(0)
        assert subject.label == n % 2
        np.testing.assert_allclose(subject.runs[0].series, expected, atol=1e-4)
