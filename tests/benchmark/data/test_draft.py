import tomllib
from pathlib import Path

import pytest
from lab import HEADER, rows, series, write_series, write_sheet

from boldbench.benchmark import draft_cohort_file, load_cohort
from boldbench.registry import BenchError


@pytest.mark.parametrize(
    ("name", "pattern", "runs"),
    [
        ("ts/{id}.csv", "ts/{subject}.csv", 1),
        ("sub-{id}_aal116.txt", "{subject}_aal116.txt", 1),
        ("{label}/scan{id}.csv", "*/scan{subject}.csv", 1),
        ("d/sub-{id}/sub-{id}_run-{run}.tsv", "d/{subject}/{subject}_run-*.tsv", 2),
        ("sub-{id}/func/sub-{id}_run-{run}_seg-A_timeseries.tsv", ".", 2),
    ],
)
def test_the_draft_loads_as_it_is(name, pattern, runs):
    write_sheet(
        [["n", *HEADER, "ADHD Index"], *([str(i), *row, "50"] for i, row in enumerate(rows()))]
    )
    for i, row in enumerate(rows()):
        for run in (1, 2):
            write_series(name.format(id=row[0], label=row[1], run=run), series(i + run))
    drafted = tomllib.loads(draft_cohort_file(".").read_text())
    assert drafted["series"] == pattern
    assert drafted["participants"]["phenotypes"] == ["age", "sex"]
    cohort = load_cohort("cohort.toml")
    assert (len(cohort), cohort.positives, cohort.sites) == (12, 6, ("A", "B"))
    assert len(cohort.subjects[0].runs) == runs
    with pytest.raises(BenchError, match="exists"):
        draft_cohort_file(".")


def test_numeric_diagnoses_are_left_to_the_user():
    write_sheet([["id", "dx"], *([row[0], str(1 + i % 2)] for i, row in enumerate(rows()))])
    for i, row in enumerate(rows()):
        write_series(f"{row[0]}.csv", series(i))
    assert 'positive = ["FILL IN"]' in draft_cohort_file(".").read_text()
    with pytest.raises(BenchError, match=r"1 \(6\), 2 \(6\)"):
        load_cohort("cohort.toml")


def test_row_numbers_are_not_taken_for_ids():
    ids = [9, 3, 4, 1, 2, 6, 7, 20]
    write_sheet(
        [["no", "subject", "dx"], *([str(n + 1), str(id), "hc"] for n, id in enumerate(ids))]
    )
    for number in range(1, 10):
        write_series(f"{number}.csv", series(number))
    assert 'id = "subject"' in draft_cohort_file(".").read_text()


def test_a_folder_with_nothing_to_draft_from():
    with pytest.raises(BenchError, match="no sheet"):
        draft_cohort_file(".")
    write_sheet([HEADER, *rows()])
    with pytest.raises(BenchError, match="no readable series"):
        draft_cohort_file(".")
    assert not Path("cohort.toml").exists()
