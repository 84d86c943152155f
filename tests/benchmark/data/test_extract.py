"""Images that are made here, with a known signal in each region."""

import json
from pathlib import Path
from types import SimpleNamespace

import nibabel
import numpy as np
import pandas as pd
import pytest

from boldbench.benchmark import extract, load_cohort
from boldbench.registry import BenchError

FRAMES, LABELS = 300, (7, 20, 21, 305)
AFFINE = np.diag([4.0, 4, 4, 1])
ATLAS = np.zeros((10, 4, 4), np.int16)
ATLAS[:8] = np.repeat(LABELS, 2)[:, None, None]
MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]


def signals(subject):
    return np.random.default_rng(subject).normal(size=(FRAMES, 4))


def save(values, path, tr=None):
    image = nibabel.Nifti1Image(values, AFFINE)
    if tr:
        image.header.set_zooms((4, 4, 4, tr))
        image.header.set_xyzt_units("mm", "msec")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)


def bold(subject, nuisance=0):
    values = np.full((*ATLAS.shape, FRAMES), 100, np.float32)
    for column, label in enumerate(LABELS):
        values[label == ATLAS] += signals(subject)[:, column] + nuisance
    return values


def likeness(subject, number):
    series = subject.runs[0].series
    return [
        np.corrcoef(series[:, c], signals(number)[:, c])[0, 1] if series[:, c].any() else 0
        for c in range(4)
    ]


@pytest.fixture
def fmriprep():
    save(ATLAS, "atlas.nii.gz")
    for subject in (1, 2):
        start, rng = f"prep/sub-{subject}/func/sub-{subject}_task-rest", np.random.default_rng(9)
        endings = ("", "_derivative1", "_power2", "_derivative1_power2")
        names = [n + e for n in [*MOTION, "csf", "white_matter"] for e in endings] + ["cosine00"]
        confounds = pd.DataFrame(rng.normal(size=(FRAMES, len(names))), columns=names)
        confounds["framewise_displacement"] = [np.nan] + [subject / 10] * (FRAMES - 1)
        confounds["std_dvars"] = [1.0] * (FRAMES - 20) + [9.0] * 20
        for space in ("MNI152NLin2009cAsym", "T1w"):
            name = f"{start}_space-{space}_desc"
            save(bold(subject, 5 * confounds["csf"].to_numpy()), f"{name}-preproc_bold.nii.gz")
            save(((ATLAS != 20) | (subject == 1)).astype(np.uint8), f"{name}-brain_mask.nii.gz")
            Path(f"{name}-preproc_bold.json").write_text('{"RepetitionTime": 1.5}')
        confounds.to_csv(
            f"{start}_desc-confounds_timeseries.tsv", sep="\t", index=False, na_rep="n/a"
        )
        Path(f"{start}_desc-confounds_timeseries.json").write_text("{}")
    Path("prep/participants.tsv").write_text("participant_id\tgroup\nsub-1\tADHD\nsub-2\tcontrol\n")


@pytest.mark.usefixtures("fmriprep")
def test_signals_come_back_cleaned_and_in_their_columns(bench):
    assert bench("data extract prep --atlas atlas.nii.gz --out out --jobs 2").exit_code == 0
    cohort = load_cohort("out/cohort.toml")
    first, second = cohort.subjects
    assert cohort.rois == ("7", "20", "21", "305")
    assert min(likeness(first, 1)) > 0.9
    assert [round(value) for value in likeness(second, 2)] == [
        1,
        0,
        1,
        1,
    ]  # masked out, and kept in place
    assert (first.label, first.runs[0].tr, second.motion) == (1, 1.5, pytest.approx(0.2))

    raw = load_cohort(extract("prep", "atlas.nii.gz", "raw", confounds="none", jobs=1))
    assert max(likeness(raw.subjects[0], 1)) < 0.4
    scrubbed = load_cohort(extract("prep", "atlas.nii.gz", "few", confounds="scrubbing", jobs=1))
    assert len(scrubbed.subjects[0].runs[0].series) == FRAMES - 20


@pytest.mark.usefixtures("fmriprep")
def test_a_failed_run_stops_no_other_and_a_second_call_does_only_what_is_left():
    (broken,) = Path("prep/sub-1").rglob("*MNI*bold.nii.gz")
    content = broken.read_bytes()
    broken.write_bytes(content[:500])
    with pytest.raises(BenchError, match=f"1 runs failed.*\n.*{broken.name}"):
        extract("prep", "atlas.nii.gz", "out", jobs=1)
    (done,) = Path("out/series").rglob("*.tsv")
    before = done.stat().st_mtime_ns, done.with_suffix(".json").stat().st_mtime_ns
    broken.write_bytes(content)
    assert len(load_cohort(extract("prep", "atlas.nii.gz", "out", jobs=1))) == 2
    assert (done.stat().st_mtime_ns, done.with_suffix(".json").stat().st_mtime_ns) == before
    with pytest.raises(BenchError, match="other confounds"):
        extract("prep", "atlas.nii.gz", "out", confounds="none")


def test_a_pattern_and_an_atlas_by_name(monkeypatch):
    def fetcher(version):
        assert version == "SPM12"
        return SimpleNamespace(maps="atlas.nii.gz")

    monkeypatch.setattr("nilearn.datasets.fetch_atlas_aal", fetcher)
    save(ATLAS, "atlas.nii.gz")
    for subject in (1, 2):
        save(bold(subject), f"scans/p_{subject}.nii", tr=720)
    with pytest.raises(BenchError, match="--confounds none"):
        extract("scans/{subject}.nii", "aal", "out")
    path = extract("scans/{subject}.nii", "aal", "out", confounds="none", jobs=1)
    assert json.loads(Path("out/series/p_1/p_1.json").read_text())["RepetitionTime"] == 0.72

    blank = Path("out/participants.csv")
    blank.write_text(blank.read_text().replace('1",', '1",a').replace('2",', '2",b'))
    path.write_text(
        path.read_text()
        .replace("tive = []", 'tive = ["a"]', 1)
        .replace("tive = []", 'tive = ["b"]')
    )
    assert min(likeness(load_cohort(path).subjects[1], 2)) > 0.9999


@pytest.mark.usefixtures("fmriprep")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("prep --atlas schaefer150", "Did you mean"),
        ("prep --atlas none.nii", "does not exist"),
        ("prep --atlas prep/participants.tsv", "Cannot read"),
        ("prep --atlas soft.nii", "whole numbers"),
        ("prep --atlas atlas.nii.gz --only task=nback", "It has: rest"),
        ("prep --atlas atlas.nii.gz --confounds simpel", "Did you mean 'simple'"),
        ("nowhere --atlas atlas.nii.gz", "neither a folder nor a pattern"),
    ],
)
def test_a_mistake_is_named(bench, line, message):
    save(ATLAS / 400, "soft.nii")
    done = bench(f"data extract {line} --out out")
    assert (done.exit_code, message in done.stderr) == (1, True), done.stderr
