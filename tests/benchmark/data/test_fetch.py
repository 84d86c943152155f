"""Downloads, from a server of our own on loopback. Every test sets it as the mirror."""

import hashlib
import io
import os
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import athena
import pytest

from boldbench.benchmark import fetch, load_cohort
from boldbench.benchmark.data import fetch as fetching
from boldbench.plugins.datasets import abide, adhd200
from boldbench.registry import BenchError

TRAINING = "/adhd200/ADHD200_AAL_TCs_filtfix.tar.gz"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers["Range"]))
        content = self.server.files.get(self.path, 404)
        if isinstance(content, int):
            self.send_error(content)
            return
        start = int((self.headers["Range"] or "bytes=0-")[6:-1]) if self.server.ranges else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        self.wfile.write(content[start : self.server.cut.pop(self.path, None)])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.cut, server.asked, server.ranges = {}, {}, [], True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("BOLDBENCH_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(fetching, "PAUSES", ())
        yield server
        server.shutdown()


def packed(folder, mode="w:gz"):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=mode) as archive:
        archive.add(folder, ".")
    return content.getvalue()


@pytest.fixture
def served(server, tmp_path, monkeypatch):
    for id in (1, 2, 3):
        athena.write_run(tmp_path / ("test" if id == 3 else "train"), id)
    sheet = athena.write_sheet(
        tmp_path, [f"{id},5,1,9,1,{id % 2},,,100" for id in (1, 2, 3)]
    ).read_bytes()
    server.files = {
        f"/adhd200/{adhd200.TABLE}": sheet.replace(b",", b"\t"),
        f"/adhd200/{adhd200.HOLDOUT_TABLE}": b"\n".join(sheet.splitlines()[::3]),
        TRAINING: packed("train"),
        "/adhd200/ADHD200_AAL_TCs_TestRelease.tar": packed("test", "w"),
    }
    server.files |= {
        f"/adhd200/{site}_motion.csv": b"File,Max Motion (mm)\n" for site in adhd200.MOTION.values()
    }
    checksum = f"sha256:{hashlib.sha256(server.files[TRAINING]).hexdigest()}"
    monkeypatch.setattr(adhd200, "CHECKSUMS", {Path(TRAINING).name: checksum})
    return server


def test_a_fetched_cohort_needs_no_data_dir_and_is_fetched_once(served, bench):
    said = bench("data fetch adhd200 --atlas aal").stderr
    assert all(words in said for words in ("non-commercial", "Bellec", "3 subjects"))
    assert len(load_cohort("adhd200", atlas="aal")) == len(fetch("adhd200", "aal")) == 3
    assert len(served.asked) == len(served.files)


@pytest.mark.parametrize("ranges", [True, False])
def test_an_interrupted_download_goes_on(served, ranges):
    served.cut[TRAINING], served.ranges = 200, ranges
    with pytest.raises(BenchError, match="broke off"):
        fetch("adhd200", "aal", "here")
    assert not Path("here", Path(TRAINING).name).exists()
    assert len(fetch("adhd200", "aal", "here")) == 3
    assert served.asked[len(served.files) :] == [(TRAINING, "bytes=200-")]


@pytest.mark.parametrize("answer", [403, b"<!DOCTYPE html><p>Log in"])
def test_a_login_says_which_file_to_put_where(served, answer):
    archive, served.files[TRAINING] = served.files[TRAINING], answer
    target = Path(os.environ["BOLDBENCH_DATA"] + TRAINING)
    with pytest.raises(BenchError, match="wants a login") as caught:
        fetch("adhd200", "aal")
    assert str(target) in str(caught.value)
    target.write_bytes(archive)
    assert len(fetch("adhd200", "aal")) == 3


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (TRAINING, "does not have the sha256"),
        ("/adhd200/ADHD200_AAL_TCs_TestRelease.tar", "not a valid"),
    ],
)
def test_a_damaged_file_is_not_kept(served, path, message):
    served.files[path] = served.files[path][:300]
    with pytest.raises(BenchError, match=message):
        fetch("adhd200", "aal", "here")
    assert len(list(Path("here").iterdir())) == len(served.files) - 1


def test_abide_fetches_its_sheet_and_then_the_chosen_sites(server):
    header = "SUB_ID,FILE_ID,SITE_ID,DX_GROUP,SEX,AGE_AT_SCAN,HANDEDNESS_CATEGORY,FIQ,func_mean_fd"
    people = [
        ("1", "UM_1_0000001", "UM_1"),
        ("2", "no_filename", "UM_2"),
        ("3", "NYU_0000003", "NYU"),
    ]
    table = [header, *(",".join(person) + ",1,2,9,Ambi,-9999,0.1" for person in people)]
    run = "/abide/ABIDE_pcp/cpac/filt_noglobal/UM_1_0000001_rois_cc200.1D"
    server.files = {
        f"/abide/ABIDE_pcp/{abide.TABLE}": "\n".join(table).encode(),
        run: b"#1\t#2\n" + b"0.5\t1.5\n0.1\t0.2\n0.3\t0.9\n" * 8,
    }
    (subject,) = fetch("abide:sites=um").subjects
    assert (subject.site, subject.label, len(server.asked)) == ("UM", 1, 2)
    assert dict(subject.phenotypes) == {"age": 9, "handedness": 0.5, "sex": 0}


def test_cni_tests_on_its_test_release_and_leaves_out_autism(server, tmp_path):
    for number, release in enumerate(["Training", "Validation", "Test"]):
        rows = ["Subj,Sex,Age,DX,WISC_FSIQ,Edinburgh_Handedness"]
        for id, diagnosis in ((f"sub-{number}1", "ADHD"), (f"sub-{number}2", "HFA")):
            rows.append(f"{id},F,9,{diagnosis},100,-0.4")
            (folder := tmp_path / release / id).mkdir(parents=True)
            (folder / "timeseries_cc200.csv").write_text(
                "0.5,1.5,0.7," * 8 + "\n" + "0.1,0.2,0.9," * 8
            )
        (tmp_path / release / f"phenotypic_{release.lower()}.csv").write_text("\n".join(rows))
        server.files[f"/cni/2019_CNI_{release}Release.tar.gz"] = packed(release)
    cohort = fetch("cni")
    assert (len(cohort), len(cohort.rois), cohort.holdout) == (3, 2, {"sub-21"})


def test_a_dropped_connection_is_tried_again(served, monkeypatch):
    monkeypatch.setattr(fetching, "PAUSES", (0,))
    served.cut = {TRAINING: 200, f"/adhd200/{adhd200.HOLDOUT_TABLE}": 10}
    assert len(fetch("adhd200", "aal")) == 3
    assert len(served.asked) == len(served.files) + 2


def test_the_table_behind_a_login_is_needed_only_for_qc(served, bench):
    sheet, served.files[f"/adhd200/{adhd200.TABLE}"] = (
        served.files[f"/adhd200/{adhd200.TABLE}"],
        403,
    )
    Path("train/Site/Site_phenotypic.csv").write_bytes(sheet)
    served.files[TRAINING] = packed("train")
    adhd200.CHECKSUMS.clear()
    said = bench("data fetch adhd200 --atlas aal").stderr
    assert all(words in said for words in ("wants a login", "loads without", "3 subjects"))
    with pytest.raises(BenchError, match="wants a login"):
        fetch("adhd200:qc=true", "aal")


def test_athenas_motion_tables_are_read_as_largest_displacement(served):
    served.files["/adhd200/NYU_motion.csv"] += b"rp_0000002_session_1_rest_1.1D,1.25\n"
    cohort = fetch("adhd200", "aal")
    assert [subject.motion for subject in cohort.subjects] == [None, 1.25, None]
    assert "largest displacement" in cohort.notes[-1]
