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
    blank.write_text(blank.read_text().replace("1,", "1,a").replace("2,", "2,b"))
    path.write_text(path.read_text().replace("FILL IN", "a", 1).replace("FILL IN", "b"))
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


def renamed(old, new):
    for path in Path("prep").rglob(f"*{old}*"):
        path.rename(path.with_name(path.name.replace(old, new)))


@pytest.mark.usefixtures("fmriprep")
def test_another_template_is_not_taken_for_the_atlass():
    renamed("MNI152NLin2009cAsym", "MNIPediatricAsym_cohort-3")
    chosen = {"space": "MNIPediatricAsym"}
    for source in ("prep", "prep/{subject}/func/*Pediatric*_bold.nii.gz"):
        with pytest.raises(BenchError, match="give --only space=MNIPediatricAsym"):
            extract(source, "atlas.nii.gz", "out")
    with pytest.raises(BenchError, match="the atlas aal is in MNI152"):
        extract("prep", "aal", "out", entities=chosen)
    assert len(load_cohort(extract("prep", "atlas.nii.gz", "out", entities=chosen, jobs=1))) == 2
    save(ATLAS, "tpl-MNIPediatricAsym_dseg.nii.gz")
    assert len(load_cohort(extract("prep", "tpl-MNIPediatricAsym_dseg.nii.gz", "own", jobs=1))) == 2


@pytest.mark.usefixtures("fmriprep")
def test_a_run_without_confounds_is_listed_and_stops_no_other(bench):
    next(Path("prep/sub-1").rglob("*confounds*.tsv")).unlink()
    done = bench("data extract prep --atlas atlas.nii.gz --out out --jobs 1")
    assert (done.exit_code, "no confounds beside it: prep/sub-1" in done.stdout) == (0, True)
    assert [subject.id for subject in load_cohort("out/cohort.toml").subjects] == ["sub-2"]


@pytest.mark.usefixtures("fmriprep")
def test_confounds_are_found_whatever_else_the_names_hold():
    renamed("desc-preproc", "desc-preproc_part-mag")
    renamed("desc-confounds", "desc-confounds_part-mag")
    cohort = load_cohort(extract("prep", "atlas.nii.gz", "out", jobs=1))
    assert min(likeness(cohort.subjects[0], 1)) > 0.9


def test_a_headers_tr_is_checked_and_one_that_is_overruled_is_listed():
    save(ATLAS, "atlas.nii.gz")
    for subject, tr in ((1, 2_000_000), (2, 1000)):
        save(bold(subject), f"scans/{subject}.nii", tr=tr)
    Path("people.csv").write_text("id,dx\n1,ADHD\n2,control\n")
    options = {"confounds": "none", "participants": "people.csv", "jobs": 1}
    with pytest.raises(BenchError, match=r"1\.nii: The TR in its header.*Got 2000"):
        extract("scans/{subject}.nii", "atlas.nii.gz", "out", **options)
    Path("scans/1.json").write_text('{"RepetitionTime": 2}')
    cohort = load_cohort(extract("scans/{subject}.nii", "atlas.nii.gz", "out", **options))
    assert cohort.repaired == {"a header's TR of 2000 s, overruled by 2 s from its sidecar": ["1"]}


def test_real_images_give_each_regions_plain_mean(real_data):
    folder = real_data / "samples" / "images"
    first = nibabel.load(folder / "fmri1.nii.gz")
    labels = np.random.default_rng(0).choice([0, 3, 5, 11, 40], first.shape[:3]).astype(np.int16)
    nibabel.Nifti1Image(labels, first.affine).to_filename("atlas.nii.gz")
    extract(f"{folder}/fmri{{subject}}.nii.gz", "atlas.nii.gz", "out", confounds="none", jobs=1)
    for number in (1, 2):
        voxels = nibabel.load(folder / f"fmri{number}.nii.gz").get_fdata()
        expected = np.column_stack([voxels[labels == label].mean(0) for label in (3, 5, 11, 40)])
        found = np.loadtxt(f"out/series/{number}/fmri{number}.tsv")
        np.testing.assert_allclose(found, expected, rtol=1e-6)
