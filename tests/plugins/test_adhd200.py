import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from athena import write_run, write_sheet

from boldbench.benchmark import check, compare, load_cohort, run
from boldbench.benchmark.data.twins import find_repeats
from boldbench.registry import BenchError, Run

ROWS = [
    "1,5,1,9.5,0.4,3,,70,101",
    "2,5,0,10,-0.3,0,,40,-999",
    "3,1,,11,L,1,,N/A,N/A",
    "4,3,1,12,2,0,,,99",
    "5,2,1,13,1,pending,pending,pending,100",
    "6,4,1,14,3,0,,,",
]


@pytest.fixture
def folder(tmp_path):
    write_sheet(tmp_path, ROWS)
    for id in (1, 2, 3, 4, 5, 7):
        write_run(tmp_path, id)
    return tmp_path


def load(folder, atlas="aal"):
    return load_cohort("adhd200", folder, atlas)


def test_labels_sites_and_phenotypes(folder):
    cohort = load(folder)
    assert [(s.label, s.site, s.runs[0].tr, dict(s.phenotypes)) for s in cohort.subjects] == [
        (1, "NYU", 2.0, {"age": 9.5, "handedness": 1, "iq": 101, "sex": 1}),
        (0, "NYU", 2.0, {"age": 10, "handedness": 0, "sex": 0}),
        (1, "Peking", 2.0, {"age": 11, "handedness": 0}),
        (0, "KKI", 2.5, {"age": 12, "handedness": 0.5, "iq": 99, "sex": 1}),
    ]
    assert list(cohort.left_out.values()) == [["0000006"], ["0000007"], ["0000005"]]


def test_every_filtered_run_is_read_and_no_other_file(folder):
    second = np.sin(np.arange(90.0)).reshape(30, 3)
    path = write_run(folder, 1, second, rest=2)
    write_run(folder, 1, rest=3, prefix="snwmrda")
    write_run(folder, 1, rest=4, atlas="ho")
    path.with_name(path.name.replace("rest_2", "rest_*")).write_text("")
    _, last = load(folder).subjects[0].runs
    np.testing.assert_array_equal(last.series, Run(second).series)


def test_the_unfiltered_runs_and_some_sites(folder):
    write_run(folder, 3, np.sin(np.arange(75.0)).reshape(25, 3), prefix="snwmrda")
    (subject,) = load_cohort("adhd200:filtered=false", folder, "aal").subjects
    assert len(subject.runs[0].series) == 25
    assert load_cohort("adhd200:sites=kki/NYU", folder, "aal").sites == ("KKI", "NYU")
    for option, message in (("sites=NYC", "Did you mean 'NYU'"), ("qc=true", "qc=true needs")):
        with pytest.raises(BenchError, match=message):
            load_cohort(f"adhd200:{option}", folder, "aal")


@pytest.mark.parametrize("atlas", ["aal", "cc200", "cc400", "ez", "ho", "tt"])
def test_an_archive_gives_what_its_folder_does(tmp_path, atlas):
    for id in (1, 2):
        write_run(tmp_path / "loose", id, atlas=atlas)
    write_sheet(tmp_path / "loose", ROWS)
    shutil.make_archive(f"packed/ADHD200_{atlas.upper()}_TCs_filtfix", "gztar", "loose")
    fingerprints = {load(tmp_path / name, atlas).fingerprint for name in ("loose", "packed", ".")}
    assert len(fingerprints) == 1


def test_rois_are_aligned_by_label(folder):
    write_run(folder, 1, rois=(1, 10))
    write_run(folder, 2, rois=(3, 10))
    cohort = load(folder)
    assert cohort.rois == ("1", "3", "10")
    alive = [s.runs[0].series.any(0).tolist() for s in cohort.subjects[:2]]
    assert alive == [[True, False, True], [False, True, True]]


def test_the_order_of_a_sheet_does_not_matter(folder):
    before = load(folder).fingerprint
    write_sheet(folder, [*ROWS[::-1], ",,,,,,,,"])
    assert load(folder).fingerprint == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda f: write_sheet(f, ["1,5,1,9.5,0.4,0,,70,101"], "B_phenotypic.csv"),
            "Another row or sheet gives 0000001",
        ),
        (lambda f: write_sheet(f, ["1,5,1,twelve,0.4,0,,70,101"]), "row 2.*twelve"),
        (lambda f: write_sheet(f, ROWS).unlink(), "has no diagnoses"),
        (lambda f: write_run(f, 1).write_text("<html>"), "Cannot read .*0000001"),
        (lambda f: write_run(f, 1, [[1, 2, 3], [4, 5]]), "Cannot read .*0000001"),
        (lambda f: write_run(f / "copy", 1, np.eye(3)), "same run, but they differ"),
        (lambda f: shutil.rmtree(f / "Site"), "ADHD200_AAL_TCs_filtfix.tar.gz"),
    ],
)
def test_a_damaged_folder_is_named(folder, damage, message):
    damage(folder)
    with pytest.raises(BenchError, match=message):
        load(folder)


def test_a_wrong_atlas_says_what_there_is(folder):
    with pytest.raises(BenchError, match="It has aal"):
        load(folder, "cc200")
    with pytest.raises(BenchError, match="Did you mean 'aal'"):
        load(folder, "aal116")


@pytest.fixture(scope="module")
def real(adhd200_folder):
    return load(adhd200_folder)


def test_the_real_cohort_gives_the_reference_scores(real):
    assert (len(real), real.positives, len(real.rois)) == (582, 218, 116)
    site, pheno = run("site", real).metrics, run("pheno", real).metrics
    assert (site.accuracy, site.auc) == pytest.approx((0.660, 0.706), abs=0.002)
    assert (pheno.auc, pheno.auc_within_site) == pytest.approx((0.734, 0.735), abs=0.02)


def test_quality_control_keeps_those_whom_athena_passed(real, adhd200_folder):
    with next(adhd200_folder.glob("*.tsv")).open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        passed = {row["ScanDir ID"].zfill(7) for row in rows if row["QC_Athena"] == "1"}
    kept = {s.id for s in load_cohort("adhd200:qc=true", adhd200_folder, "aal").subjects}
    assert kept == passed & {s.id for s in real.subjects} != {s.id for s in real.subjects}


def test_the_partial_cohort_has_no_official_split(real):
    with pytest.raises(BenchError, match=r"ADHD200_AAL_TCs_TestRelease\.tar is missing"):
        run("site", real, split="official")


def test_the_competitions_split_from_the_real_tables(adhd200_folder, tmp_path):
    for table in adhd200_folder.glob("*.?sv"):
        shutil.copy(table, tmp_path)
    with next(tmp_path.glob("*.tsv")).open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            write_run(tmp_path, int(row["ScanDir ID"]))
    cohort = load(tmp_path)
    site = run("site", cohort)
    assert (site.experiment.split, len(site.predictions.label)) == ("official", 171)
    assert round(site.metrics.accuracy * 171) == 108
    assert round(run("majority", cohort).metrics.accuracy * 171) == 94
    assert run("pheno", cohort).metrics.auc == pytest.approx(0.721, abs=0.02)
    assert run("pheno_site", cohort).metrics.auc == pytest.approx(0.737, abs=0.02)


def test_a_run_as_athena_wrote_it(real_data, tmp_path):
    (sample,) = (real_data / "samples" / "athena").glob("*.1D")
    shutil.copy(sample, tmp_path)
    shutil.copytree(real_data / "samples" / "adhd200-sheets", tmp_path / "sheets")
    (subject,) = load(tmp_path, "cc200").subjects
    expected = np.loadtxt(sample, skiprows=1, usecols=range(2, 192))
    np.testing.assert_array_equal(subject.runs[0].series, Run(expected).series)


def test_the_published_selection_takes_first_runs_of_the_training_release(tmp_path):
    for id in (1, 2, 3, 4):
        for rest in (2, 3) if id == 2 else (1, 2):
            write_run(tmp_path, id, rest=rest)
    write_sheet(
        tmp_path, [f"{id},{site},1,9,1,{id % 2},,,100" for id, site in ((1, 5), (2, 5), (3, 6))]
    )
    write_sheet(tmp_path, ["4,5,1,9,1,0,,,100"], "NYU_TestRelease_phenotypic.csv")
    whole = load_cohort("adhd200", tmp_path, "aal")
    part = load_cohort("adhd200:release=train,runs=first,sites=NYU", tmp_path, "aal")
    assert [len(whole), len(part)] == [4, 2]
    assert part.left_out["in the test release"] == ["0000004"]
    for kept, subject in zip(part.subjects, whole.subjects, strict=False):
        (first,) = kept.runs
        np.testing.assert_array_equal(first.series, subject.runs[0].series)


def test_an_outsiders_rounded_copy_pairs_with_the_published_rows(adhd200_folder, tmp_path):
    for source in adhd200_folder.rglob("*.*"):
        text = source.read_text()
        if source.suffix == ".1D":
            text = re.sub(r"(?<=\.\d{3})\d++(?=[\t\n])", "", text)
        (tmp_path / source.name).write_text(text)
    data = "adhd200:sites=KKI/NYU/Peking/Pittsburgh,release=train,runs=first"
    options = {"data_dir": tmp_path, "atlas": "aal"}
    run("corr", data, **options)
    published = Path(__file__).parents[2] / "leaderboards"
    found = compare("corr", "tangent", data, leaderboards=published, **options)
    assert found.difference.value == pytest.approx(0.590 - 0.631, abs=0.005)
    assert any("The series differ between the two" in note for note in found.notes)


def test_the_short_iq_test_stands_in_for_the_long_one(folder):
    sheet = (
        "ID,Site,Gender,Age,Handedness,DX,Full2 IQ,Full4 IQ\n7,4,1,9,1,0,88,N/A\n4,3,1,12,2,0,70,99"
    )
    (folder / "NeuroIMAGE_phenotypic.csv").write_text(sheet)
    assert [subject.phenotypes["iq"] for subject in load(folder).subjects[-2:]] == [99, 88]


@pytest.mark.parametrize(("model", "reference"), [("corr", 0.691), ("tangent", 0.748)])
def test_connectivity_on_adhd200_is_near_scikit_learns(model, reference, adhd200_folder):
    found = run(model, "adhd200", data_dir=adhd200_folder, atlas="aal").metrics
    assert found.auc == pytest.approx(reference, abs=0.03)


def test_a_real_dataset_passes(adhd200_folder):
    found = check("adhd200", data_dir=adhd200_folder, atlas="aal")
    assert {outcome.status for outcome in found} == {"passed"}
    assert {outcome.status for outcome in check("adhd200")} == {"not applicable"}


def test_the_reference_figures_on_adhd200(adhd200_folder):
    options = {"data": "adhd200", "data_dir": adhd200_folder, "atlas": "aal"}
    assert run("corr", **options).metrics.auc_matched == pytest.approx(0.554, abs=0.002)
    assert run("sex", **options).metrics.auc_within_site == pytest.approx(0.643, abs=0.005)
    assert run("corr", target="sex", **options).metrics.auc_within_site == pytest.approx(
        0.72, abs=0.03
    )


def test_adhd200_has_no_one_twice(adhd200_folder):
    assert find_repeats(load_cohort("adhd200", adhd200_folder, "aal")) == []
