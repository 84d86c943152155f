"""Where a folder can be read in two ways, the draft takes neither."""

from pathlib import Path

import numpy as np
import pytest
from folders import (
    DX,
    PEOPLE,
    ROIS,
    assert_is_the_signal,
    drafted,
    loaded,
    sheet,
    sheet_with,
    signal,
    write,
    write_all,
)

from boldbench.benchmark import draft_cohort_file
from boldbench.registry import BenchError


def drift(n):
    return signal(n)[:, :6].cumsum(0) / 100


@pytest.mark.parametrize(
    ("motion", "series"),
    [
        (
            "RealignParameter/{0:03}/rp_a{0:03}.txt",
            "Results/ROISignals_FunImgARCWF/ROISignals_{:03}.txt",
        ),
        ("out/{0:03}/movement_parameters/rest.1D", "out/{:03}/roi_timeseries/roi_stats.txt"),
        ("a/{0:03}.txt", "b/{:03}.txt"),
    ],
)
def test_head_motion_is_not_the_series(motion, series):
    sheet()
    for n in PEOPLE:
        write(motion.format(n), drift(n), sep="  ")
    assert drafted()["series"] == "FILL IN"
    Path("cohort.toml").unlink()
    write_all(series, sep="\t")
    assert_is_the_signal(loaded())


@pytest.mark.parametrize("other", ["raw/{:03}.csv", "ts/{:03}_gsr.csv", "ts/{:03}.txt"])
def test_two_versions_of_the_series_are_both_listed(other):
    sheet()
    write_all()
    write_all(other)
    with pytest.raises(BenchError, match="fill in series"):
        loaded()
    listed = Path("cohort.toml").read_text()
    assert f'# series = "{other.replace("{:03}", "{subject}")}"' in listed
    assert_is_the_signal(loaded(("FILL IN", "ts/{subject}.csv")))


def test_two_atlases_in_a_derivatives_folder_are_both_listed():
    sheet()
    for atlas in ("Glasser", "Gordon"):
        write_all(f"sub-{{0:03}}_task-rest_seg-{atlas}_timeseries.tsv", header=ROIS, sep="\t")
    with pytest.raises(BenchError, match="'Glasser', 'Gordon'"):
        loaded()
    assert_is_the_signal(loaded(atlas="Gordon"))


@pytest.mark.parametrize("header", ["record_id,mri_id", "mri,id"])
def test_two_columns_that_join_the_files_differently(header):
    order = np.random.default_rng(0).permutation(PEOPLE)
    sheet(f"{header},diagnosis", [(n, f"sub-{s:02}", DX[s % 2]) for n, s in enumerate(order, 1)])
    write_all("ts/sub-{:02}.csv")
    with pytest.raises(BenchError, match="join the files to different rows"):
        loaded()
    assert_is_the_signal(loaded(("FILL IN", header.split(",")[1])))


def test_two_sheets_that_disagree():
    sheet()
    sheet(rows=[(f"{n:03}", DX[n % 3 % 2]) for n in PEOPLE], name="participants_old.csv")
    write_all()
    assert drafted()["participants"]["file"] == "FILL IN"


def test_two_columns_of_diagnoses_that_disagree():
    sheet_with("dx_followup", lambda n: [DX[n % 3 % 2]])
    write_all()
    assert drafted()["participants"]["label"] == "FILL IN"


@pytest.mark.parametrize(
    ("numbers", "ids"),
    [
        (range(30), PEOPLE),
        (PEOPLE, range(30)),
        (range(29), PEOPLE),
        (PEOPLE, [*range(1, 12), *range(15, 34)]),  # as GIFT and CONN count a sheet with gaps
    ],
)
def test_files_that_are_counted_otherwise_than_the_rows(numbers, ids):
    sheet(rows=[(n, DX[n % 2]) for n in ids])
    for n in numbers:
        write(f"dr/dr_stage1_subject{n:05}.txt", signal(n), sep="  ")
    for edits in ([], [("FILL IN", "participant_id")]):
        with pytest.raises(BenchError, match="counted differently"):
            loaded(*edits)


@pytest.mark.parametrize(
    "unsure", ["ADHD ruled out", "ADHD-negative", "ADHD-", "ADHD sibling", "no ADHD"]
)
def test_a_label_that_is_not_surely_a_case(unsure):
    words = ("control", "ADHD-Combined", unsure, "ADHD")
    sheet(rows=[(f"{n:03}", words[n % 4]) for n in PEOPLE])
    write_all()
    assert drafted()["participants"]["positive"] == ["adhd", "adhd-combined", "FILL IN"]
    with pytest.raises(BenchError, match=unsure.lower()):
        loaded()
    assert_is_the_signal(loaded((', "FILL IN"', ""), ("FILL IN", unsure)))


def test_families_and_sites_are_drafted_and_every_other_role_is_a_comment():
    cells = lambda n: ((n + 1) // 2, f"site0{1 + (n > 14)}", n % 2)  # noqa: E731
    sheet_with("rel_family_id,site_id_l,family_history", cells)
    write_all()
    cohort = loaded()
    assert (cohort.sites, len({s.group for s in cohort.subjects})) == (("site01", "site02"), 15)
    text = Path("cohort.toml").read_text()
    assert all(f"\n# {key}" in text for key in ("person", "motion", "missing", "test"))
    assert "ts/012.csv is row 13 of participants.csv: participant_id 012, diagnosis control" in text


@pytest.mark.parametrize(
    ("shape", "smooth_axis", "layout"),
    [
        ((10, 80), None, "roi_by_time"),
        ((60, 90), None, "FILL IN"),
        ((60, 90), 0, "time_by_roi"),
        ((90, 60), 1, "roi_by_time"),
    ],
)
def test_the_layout_is_drafted_only_on_evidence(shape, smooth_axis, layout):
    sheet()
    for n in PEOPLE:
        values = np.random.default_rng(n).normal(size=shape)
        write(
            f"{n:03}.csv",
            values if smooth_axis is None else values + np.roll(values, 1, smooth_axis),
        )
    assert drafted()["layout"] == layout


def test_files_that_cannot_be_read_are_given_the_readers_reason():
    sheet()
    for n in PEOPLE:
        write(f"ts/{n:03}.csv", np.corrcoef(signal(n).T))
    with pytest.raises(BenchError, match=r"001\.csv: it is symmetric"):
        draft_cohort_file(".")


def test_a_sheets_text_stays_in_its_comment():
    sheet(rows=[(f"{n:03}", '"x\x0btr = 9\x00"' if n == 1 else DX[n % 2]) for n in PEOPLE])
    write_all()
    assert "tr" not in drafted()["participants"]
