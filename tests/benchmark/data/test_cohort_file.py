import json
import os
import shutil
from pathlib import Path

import lab
import numpy as np
import openpyxl
import pandas as pd
import pytest
from lab import HEADER, TOML, rows, series, write_series, write_sheet

from boldbench.benchmark import load_cohort, run
from boldbench.registry import BenchError, Run
from boldbench.registry.io import cache, read_sheet, runs


@pytest.fixture
def clean():
    lab.write_lab()
    return load_cohort("lab.toml")


def load(*replacements, **options):
    text = TOML
    for old, new in replacements:
        text = text.replace(old, new)
    Path("lab.toml").write_text(text)
    return load_cohort("lab.toml", **options)


def edited(column, change, only=None):
    table, at = rows(), HEADER.index(column)
    for index, row in enumerate(table):
        row[at] = change(row[at]) if only in (None, index) else row[at]
    return [HEADER, *table]


def test_the_cohort_is_what_the_files_say(clean):
    subject = clean.subjects[3]
    assert (subject.id, subject.label, subject.site, subject.motion) == ("00104", 0, "B", 0.135)
    assert (dict(subject.phenotypes), subject.runs[0].tr) == ({"age": 11.5, "sex=m": 1}, 2.0)
    np.testing.assert_array_equal(subject.runs[0].series, Run(series(3)).series)
    assert clean.notes[0] == "diagnosis: adhd is a case (6), control is a control (6)."


COMMAS = [[cell.replace(".", ",") for cell in row] for row in [HEADER, *rows()]]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ([HEADER, *rows()[::-1]], {}),
        ([HEADER, *rows()], {"head": "\ufeff", "end": "\r\n"}),
        ([HEADER, *rows()], {"sep": "\t", "end": "\r"}),
        ([HEADER, *rows()], {"sep": " , "}),
        ([HEADER, *rows()], {"head": "Our study, 2026,,,,\n\n", "end": ",\n,,,,,\n"}),
        (COMMAS, {"sep": ";", "head": "sep=;\n"}),
        ([[f'"{cell}"' for cell in row] for row in COMMAS], {}),
        ([["Participant ID", *map(str.upper, HEADER[1:])], *rows()], {}),
        ([HEADER, *rows(), rows()[0], ["Total: 12"]], {}),
        (edited("participant_id", lambda id: f"{int(id)}.0"), {}),
        (edited("participant_id", lambda id: f"SUB-{id}"), {}),
        (edited("diagnosis", str.swapcase), {}),
        (edited("diagnosis", lambda _: "\uff21\uff24\uff28\uff24.", only=0), {}),
        (edited("scanner", str.lower, only=2), {}),
        (edited("sex", {"M": "male", "F": "f"}.get), {}),
    ],
)
def test_a_sheet_however_it_was_saved(clean, table, options):
    write_sheet(table, **options)
    assert load().fingerprint == clean.fingerprint


def test_a_workbook(clean):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this file"])
    page = book.create_sheet("Children")
    for row in (["A title"], [], HEADER):
        page.append(row)
    for id, label, site, age, sex, motion in rows():
        page.append([int(id), label, site, float(age), sex, float(motion)])
    book.save("participants.xlsx")
    assert load(("ants.csv", "ants.xlsx")).fingerprint == clean.fingerprint
    book.copy_worksheet(page)
    book.save("participants.xlsx")
    with pytest.raises(BenchError, match="each fit"):
        load(("ants.csv", "ants.xlsx"))
    assert len(load(('ants.csv"', 'ants.xlsx"\nsheet = "Children"'))) == 12


@pytest.mark.parametrize("blank", ["-", "n/a", "-999", "", "-999.0"])
def test_missing_phenotypes(clean, blank):
    write_sheet(edited("age", lambda _: blank, only=0))
    assert [("age" in s.phenotypes) for s in load().subjects[:2]] == [False, True]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (edited("age", lambda _: "twelve", only=1), "row 3 of participants.csv, age is 'twelve'"),
        (edited("age", lambda age: f"{age} y"), "should be a number"),
        (edited("age", lambda _: '"1,234"', only=0), "decimals or thousands"),
        (edited("age", lambda _: "9,5", only=0), "row 2 has more cells"),
        (edited("sex", lambda _: '"M', only=3), "never closed"),
        (edited("scanner", lambda _: "", only=0), "needs a site"),
        (
            edited("participant_id", lambda _: "101", only=1),
            "two values of diagnosis: 'ADHD' in row 2 .* 'control' in row 3",
        ),
        (edited("participant_id", lambda id: f"P{id}"), "12 labelled but with no series"),
        (edited("diagnosis", {"ADHD": "1", "control": "2"}.get), "'1' \\(6\\), '2' \\(6\\)"),
        ([[*HEADER, "Age"], *rows()], "2 columns called 'age'"),
        (
            [[name.replace("scanner", "scaner") for name in HEADER], *rows()],
            "Did you mean 'scaner'",
        ),
    ],
)
def test_a_sheet_that_cannot_be_read_rightly_is_named(clean, table, message):
    write_sheet(table)
    with pytest.raises(BenchError, match=message):
        load()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tr =", "TR =", "Did you mean 'tr'"),
        ("2.0", "2000", "seconds"),
        ("2.0", "2,0", "line 3"),
        ('label = "diagnosis"', "", "needs 'label'"),
        ('"sex"]', '"Diagnosis"]', "label column"),
        ('["control"]', '["control", "adhd"]', "both positive and negative"),
        ("{subject}.csv", "{subject}.tsv", "No file matches"),
        ("{subject}.csv", "{subject}*.csv", "character that ends the id"),
        ("series/{subject}.csv", "series", "give a pattern"),
        ("participants.csv", "people.csv", "does not exist"),
    ],
)
def test_a_wrong_cohort_file_is_named(clean, old, new, message):
    with pytest.raises(BenchError, match=message):
        load((old, new))


def test_nobody_is_dropped_in_silence(clean, bench):
    write_sheet(edited("diagnosis", lambda _: "pending", only=0))
    os.rename("series/00102.csv", "series/00999.csv")
    write_series("series/00103.csv", series(2) * 0)
    assert load().left_out == {
        "labelled but with no series": ["00102"],
        "neither case nor control (diagnosis is 'pending')": ["00101"],
        "with a series but not in the sheet": ["00999"],
        "with every ROI flat or missing": ["00103"],
    }
    said = bench("run --model majority --data lab.toml --split kfold2").stderr
    assert all(id in said for id in ("00101", "00102", "00103", "00999"))


def test_two_files_whose_ids_collide_are_named(clean):
    shutil.copy("series/00101.csv", "series/101.csv")
    with pytest.raises(BenchError, match="would be one subject"):
        load()


@pytest.mark.parametrize("counting", [False, True])
def test_a_transposed_file_is_named(clean, counting):
    for i, row in enumerate(rows()):
        values = series(i).T if i == 4 else series(i, 20 + i)
        names = [f"V{n + 1}" for n in range(values.shape[1])] if counting else None
        write_series(f"series/{row[0]}.csv", values, names)
    with pytest.raises(BenchError, match=r"00105\.csv has 6 frames of 20 ROIs.*transposed"):
        load()


def test_rois_are_lined_up_by_name(clean):
    for i, row in enumerate(rows()):
        kept = {0: [0, 1, 2, 3, 5], 1: [5, 4, 3, 2, 1]}.get(i, [0, 1, 2, 3, 4, 5])
        write_series(f"series/{row[0]}.csv", series(i)[:, kept], ["abcdef"[c] for c in kept])
    cohort = load()
    for i, lost in ((0, 4), (1, 0)):
        expected = Run(series(i) * (np.arange(6) != lost))
        np.testing.assert_array_equal(cohort.subjects[i].runs[0].series, expected.series)
    write_series("series/00103.csv", series(2), list("uvwxyz"))
    with pytest.raises(BenchError, match=r"00103\.csv has the ROIs u, v, w"):
        load()


def test_several_runs_in_their_order(clean):
    for row in rows():
        for number in (10, 2):
            write_series(f"by [run]/{row[0]}/{row[0]}_run{number}.csv", series(number, number + 20))
    cohort = load(("series/{subject}.csv", "by [run]/{subject}/{subject}_run{n}.csv"))
    assert [len(each.series) for each in cohort.subjects[0].runs] == [22, 30]


def test_the_cache_serves_a_second_load_and_notices_any_change(clean, monkeypatch):
    monkeypatch.setattr(cache, "TICK", 0)
    load()
    with monkeypatch.context() as patch:
        patch.setattr(runs, "read_series", None)
        assert load().fingerprint == clean.fingerprint
    (entry,) = Path(os.environ["BOLDBENCH_CACHE"]).glob("*.runs")
    entry.write_bytes(entry.read_bytes()[400:])
    assert load().fingerprint == clean.fingerprint

    path = Path("series/00101.csv")
    before = path.stat()
    path.write_text(path.read_text().replace("1", "7"))  # the same size
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load().fingerprint != clean.fingerprint


def test_a_cache_that_cannot_be_written_costs_only_time(clean, monkeypatch):
    monkeypatch.setattr(cache, "TICK", 0)
    monkeypatch.setenv("BOLDBENCH_CACHE", "lab.toml/cache")
    assert load().fingerprint == clean.fingerprint


@pytest.mark.parametrize("atlas", ["atlas-{}", "seg-{}_stat-mean", "atlas-{}_stat-mean"])
def test_an_xcp_d_folder(clean, atlas):
    for i, row in enumerate(rows()):
        start = f"xcp/sub-{row[0]}/ses-1/func/sub-{row[0]}_ses-1_task"
        for scan in ("rest_run-1", "rest_run-2", "rest", "nback_run-1"):
            for name in ("Gordon", "Glasser"):
                path = f"{start}-{scan}_space-MNI_{atlas.format(name)}_timeseries.tsv"
                write_series(path, series(i, 30 if "run" in scan else 60), list("abcdef"), "\t")
            Path(f"{start}-{scan}_space-MNI_desc-denoised_bold.json").write_text(
                '{"RepetitionTime": 0.8}'
            )
            Path(f"{start}-{scan}_motion.tsv").write_text(
                f"framewise_displacement\nn/a\n0.1\n0.{len(scan) // 2}\n"
            )
            Path(f"{start}-{scan}_desc-confounds_timeseries.tsv").write_text("csf\n1\n2\n")
    changes = ("series/{subject}.csv", "xcp"), ("tr = 2.0", ""), ('motion = "mean_fd"', "")
    with pytest.raises(BenchError, match="more than one atlas: 'Glasser', 'Gordon'"):
        load(*changes)
    subject = load(*changes, atlas="gordon").subjects[0]
    assert [(len(r.series), r.tr) for r in subject.runs] == [(30, 0.8), (30, 0.8)]
    assert subject.motion == pytest.approx(0.3)
    with pytest.raises(BenchError, match=r"has tr = 2\.0"):
        load(changes[0], atlas="Gordon")


def test_a_giga_connectome_folder(real_data):
    write_sheet([HEADER, ["sub-1", *rows()[0][1:]], rows()[1]])
    folder = json.dumps(str(real_data / "samples" / "bids" / "giga_connectome"))
    (subject,) = load(('"series/{subject}.csv"', folder), ('motion = "mean_fd"', "")).subjects
    assert [(r.series.shape[1], r.tr) for r in subject.runs] == [(100, 2.0)] * 2
    assert subject.motion == pytest.approx(0.03)


def test_real_sheets_agree_with_pandas(real_data):
    patterns = ("adhd200-sheets/*.?sv", "bids/ds001/*.tsv", "bids/fmriprep/*.tsv", "atlases/*.csv")
    paths = [path for pattern in patterns for path in (real_data / "samples").glob(pattern)]
    assert len(paths) > 12
    for path in paths:
        table = pd.read_csv(
            path, sep="\t" if path.suffix == ".tsv" else ",", dtype=str, na_filter=False
        )
        sheet = read_sheet(path)
        assert sheet.header == [name.strip() for name in table.columns]
        assert [[c.strip() for c in row.cells] for row in sheet.rows] == table.map(
            str.strip
        ).values.tolist()


def test_resampling_needs_every_tr(clean):
    with pytest.raises(BenchError, match="TR is not known"):
        run("enc_time", load(("tr = 2.0", "")), split="kfold2", recipe={"tr": 1})
