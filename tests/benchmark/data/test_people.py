"""Sessions, events and families, and what a sheet may say of each person."""

import dataclasses
import math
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

from boldbench.benchmark import audit, load_cohort, run
from boldbench.benchmark.data.missing_codes import likely_codes
from boldbench.benchmark.data.twins import find_repeats
from boldbench.registry import BenchError, Cohort, Run


def sessions(scan_id, header, cells=lambda n, visit: ()):
    """Each brain has its own connectivity, which says nothing of the diagnosis."""
    rows = []
    for n in PEOPLE:
        own = np.eye(10) + 0.35 * signal(n, 10)
        for visit in (1, 2):
            write(f"ts/{scan_id(n, visit)}.csv", signal([n, visit], 120) @ own)
            rows.append((scan_id(n, visit), DX[n % 2], *cells(n, visit)))
    sheet(header, rows)


@pytest.mark.parametrize(
    ("scan_id", "header"),
    [
        ("sub-{:02}_ses-{}".format, "scan_id,diagnosis,subject,age"),
        ("sub-{:02}_ses-{}".format, "scan_id,diagnosis,note,age"),
        (lambda n, visit: 5000 + 37 * n + visit, "scan_id,diagnosis,participant_id,age"),
    ],
)
def test_one_persons_scans_are_runs_of_one_subject(scan_id, header):
    sessions(scan_id, header, lambda n, visit: (f"sub-{n:02}", 8 + visit))
    cohort = loaded()
    assert [(s.id, s.label, len(s.runs)) for s in cohort.subjects] == [
        (f"sub-{n:02}", n % 2, 2) for n in PEOPLE
    ]
    assert cohort.subjects[0].phenotypes["age"] == 9.5


def test_ids_that_may_be_sessions_are_asked_about():
    sessions("{:03}_{}".format, "id,diagnosis")
    assert drafted()["participants"]["person"] == "FILL IN"


def test_one_person_under_unrelated_ids_is_named_and_kept_in_one_fold(bench):
    sessions(lambda n, visit: 100 * visit + n, "id,diagnosis")
    found = audit(loaded()).summary()["same_person"]
    assert found == [[str(100 + n), str(200 + n)] for n in PEOPLE]
    assert "101 = 201" in bench("data check --data cohort.toml").stdout
    result = run("tangent", "cohort.toml")
    assert all(
        str(int(id) % 100 + 100) in job.subjects for job in result.jobs for id in job.subjects
    )
    assert result.metrics.auc < 0.7


@pytest.mark.parametrize("data", ["demo", "demo:subjects=300,rois=12,effect=1"])
def test_nobody_is_taken_for_another_and_one_repeat_is_found(data):
    cohort = load_cohort(data)
    assert find_repeats(cohort) == []
    rois, rng = len(cohort.rois), np.random.default_rng(0)
    own = np.eye(rois) + rng.normal(size=(rois, rois)) / math.sqrt(rois)
    again = [
        dataclasses.replace(s, runs=[Run(rng.normal(size=(400, rois)) @ own)])
        for s in cohort.subjects[:2]
    ]
    assert find_repeats(Cohort("two", [*again, *cohort.subjects[2:]], cohort.rois)) == [(0, 1)]


def test_rows_for_events_add_up_to_one_person():
    events = [
        [(n, "intake", DX[n % 2], 9, ""), (n, "scan", "", "9.0", 0.1), (n, "exit", "", "", "")]
        for n in PEOPLE
    ]
    sheet(
        "record_id,redcap_event_name,diagnosis,age,mean_fd", [row for own in events for row in own]
    )
    write_all()
    assert_is_the_signal(cohort := loaded())
    assert (cohort.subjects[0].phenotypes["age"], cohort.subjects[0].motion) == (9, 0.1)


def test_rows_that_differ_are_named_and_the_cohort_file_chooses():
    sheet("id,visit,diagnosis,age", [(n, v, DX[n % 2], 8 + v) for n in PEOPLE for v in (1, 2)])
    write_all()
    assert drafted()["participants"]["where"] == {"visit": "FILL IN"}
    with pytest.raises(BenchError, match=r"two values of age: '9' in row 2 .* '10' in row 3"):
        loaded(('"FILL IN"', "[1, 2]"))
    with pytest.raises(BenchError, match=r"No row's visit is among"):
        loaded(("[1, 2]", "[3]"))
    assert {subject.phenotypes["age"] for subject in loaded(("[3]", "2")).subjects} == {10}


def test_rows_of_people_without_series_block_nothing():
    rows = [(f"{n:03}", DX[n % 2], "north", 8 + n % 5) for n in PEOPLE]
    rows += [("098", "ADHD", "", 888), ("099", "control", "x", "nine"), ("099", "ADHD", "y", 1)]
    sheet("participant_id,diagnosis,scanner,age", rows)
    write_all()
    assert loaded().left_out == {"labelled but with no series": ["098", "099"]}


def test_ids_match_without_what_bids_names_drop_unless_two_would_merge():
    rows = [(f"NDAR_INV{chr(65 + n // 6)}{chr(65 + n % 6)}", DX[n % 2]) for n in PEOPLE]
    sheet(rows=rows)
    for n, (id, _) in zip(PEOPLE, rows, strict=True):
        write(f"sub-{id.replace('_', '')}_seg-A_timeseries.tsv", signal(n), ROIS, "\t")
    assert_is_the_signal(cohort := loaded())
    assert len(cohort.repaired["an id that is written otherwise in the sheet"]) == 30
    sheet(rows=[*rows, ("NDARINV_AB", "control")])
    with pytest.raises(BenchError, match="would both be"):
        loaded()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
def test_a_sheet_keeps_its_accents(encoding):
    sheet_with("site", lambda n: ["Zürich" if n > 14 else "Genève"], encoding=encoding)
    write_all()
    assert loaded().sites == ("Genève", "Zürich")


def test_missing_codes_are_asked_about_and_then_left_out():
    sheet_with(
        "age,handedness", lambda n: (888 if n == 4 else 8 + n % 5, (1, 2, 777, 3, 999)[n % 5])
    )
    write_all()
    for edits in ([], [('"FILL IN"', "")]):
        with pytest.raises(BenchError, match="age has 888, and handedness has 777 and 999"):
            loaded(*edits)
    values = [s.phenotypes for s in loaded(("missing = []", "missing = [777, 888, 999]")).subjects]
    assert (max(max(own.values(), default=0) for own in values), "age" in values[3]) == (12, False)
    kept = loaded(("[777, 888, 999]", "{ age = [], handedness = [777, 999] }"))
    assert kept.subjects[3].phenotypes["age"] == 888


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([7, 8, 9, 99], [99]),
        ([1, 2, 9], [9]),
        ([0.1, 0.4, 999], [999]),
        ([-9, -1, 7, 9, 15, 21], [-9, -1]),
        ([0, 85, 99, 111, 130, 9999], [0, 9999]),
        ([-99, 0, 1], [-99]),
        ([8, 9], []),
        ([-1, 0, 1], []),
        ([-1, 0.4, 0.6, 0.8, 1], []),
        ([-88, -20, 60, 99], []),
        ([18, 40, 65, 77, 88], []),
        ([77, 88, 99], []),
    ],
)
def test_what_is_taken_for_a_code(values, codes):
    assert likely_codes(values) == codes


@pytest.mark.parametrize(
    "line", ['test = { split = "Test" }', 'test = { column = "split", value = "test" }']
)
def test_a_published_test_set_is_the_default_split(line):
    sheet_with("split", lambda n: ["test" if n > 22 else "train"])
    write_all()
    loaded(("# test =", f"{line}  #"))
    (job,) = run("majority", Path("cohort.toml")).jobs
    assert job.subjects == [f"{n:03}" for n in range(23, 31)]
