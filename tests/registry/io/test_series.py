import io

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from boldbench.registry import BenchError
from boldbench.registry.io import matrix, read_series

X = np.random.default_rng(0).normal(size=(9, 6)).round(4)
LETTERS, LABELS = tuple("abcdef"), ("1", "3", "4", "10", "2001", "2002")


def text(sep=",", head="", cell=str, start=lambda t: "", end="\n", values=X):
    rows = [start(t) + sep.join(map(cell, row)) for t, row in enumerate(values.tolist())]
    return head + end.join(rows) + end


def comma(value):
    return str(value).replace(".", ",")


@pytest.fixture(params=["arrow", "python"])
def read(request, tmp_path, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(matrix, "_convert", lambda text, dialect: None)

    def read(content, name="run.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_series(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    ("content", "rois"),
    [
        (text(), None),
        (text("\t"), None),
        (text(", "), None),
        (text("   ", start=lambda t: "  ", end=" \n"), None),
        (text(" ", cell="{:.18e}".format), None),
        (text(";", cell=comma), None),
        (text("\t", cell=comma), None),
        (text(" ", cell=comma), None),
        (text(cell=lambda v: f'"{comma(v)}"'), None),
        (text(cell=lambda v: str(v).replace("-", "−")), None),
        (text(head="\ufeff", end="\r\n"), None),
        (text(end="\r"), None),
        (text(end=",\n"), None),
        (text(end="\n\n") + ",,,,,\n", None),
        (text("\t", start=lambda t: "\t"), None),
        (text("\t", "\ta\tb\tc\td\te\tf\n", start=lambda t: "\t"), LETTERS),
        (text("\t", "a\tb\tc\td\te\tf\n", start=lambda t: "\t"), LETTERS),
        (text(end=",,,\n"), None),
        (text().encode("utf-16"), None),
        (text(head="Données,,,,,\n").encode("cp1252"), None),
        (text(head="# made by a script\n# on a day\n"), None),
        (text(head="Resting state,,,,,\nsep=,\n"), None),
        (text(head="0,1,2,3,4,5\n"), None),
        (text(head=",0,1,2,3,4,5\n", start=lambda t: f"{t},"), None),
        (text(start=lambda t: f"{t * 0.72:.2f},"), None),
        (text(head="a,b,c,d,e,f\n"), LETTERS),
        (text(head="A title\n\na,b,c,d,e,f,\n", end=",\n"), LETTERS),
        (text(head="a,b,c,d,e,f\n-,-,-,-,-,-\n"), LETTERS),
        (text(head="# a,b,c,d,e,f\n"), LETTERS),
        (text(head="time,a,b,c,d,e,f\n", start=lambda t: f"{2 * t},"), LETTERS),
        (text(" ", head='"a" "b" "c" "d" "e" "f"\n', start=lambda t: f'"{t + 1}" '), LETTERS),
        (text(head=",".join(LABELS) + "\n"), LABELS),
        (text("\t", head="#" + "\t#".join(LABELS) + "\n"), LABELS),
        (
            text(
                "\t",
                head="File\tSub-brick\t" + "\t".join(f"Mean_{n}  " for n in LABELS) + "\n",
                start=lambda t: f"a.nii\t{t}[?]\t",
            ),
            LABELS,
        ),
    ],
)
def test_every_way_of_writing_a_matrix_gives_the_same_frames(read, content, rois):
    series = read(content)
    np.testing.assert_array_equal(series.values, X)
    assert series.rois == rois


@pytest.mark.parametrize("blank", ["n/a", "", "NaN", "NA"])
@pytest.mark.parametrize("where", [np.s_[0, 0], np.s_[4, 0], np.s_[:, 0], np.s_[:, 5], np.s_[4, 5]])
def test_missing_values_keep_their_places(read, blank, where):
    values = X.copy()
    values[where] = np.nan
    content = text("\t", "a\tb\tc\td\te\tf\n", values=values).replace("nan", blank)
    np.testing.assert_array_equal(read(content).values, values)


def test_whole_numbers_and_a_first_frame_of_zeros_are_frames(read):
    for values in ((X * 1000).round().astype(int), np.vstack([np.zeros(6), X])):
        np.testing.assert_array_equal(read(text(values=values)).values, values)


def test_the_layout_and_never_the_shape_says_which_way_it_lies(read):
    square = read(text(values=X[:6]), layout="roi_by_time")
    np.testing.assert_array_equal(square.values, X[:6].T)
    named = read(text(values=X.T, start=lambda r: f"{LETTERS[r]},"), layout="roi_by_time")
    assert (named.values.shape, named.rois) == (X.shape, LETTERS)


def saved(save, *arguments):
    file = io.BytesIO()
    save(file, *arguments)
    return file.getvalue()


def test_npy_and_mat(read):
    two = saved(scipy.io.savemat, {"a": X, "b": X + 1, "tr": 2})
    for series in (
        read(saved(np.save, X), "run.npy"),
        read(saved(scipy.io.savemat, {"tseries": X, "confounds": X + 1}), "run.mat"),
        read(two, "run.MAT", variable="a"),
    ):
        np.testing.assert_array_equal(series.values, X)
    with pytest.raises(BenchError, match="its matrices are: a, b"):
        read(two, "run.mat")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "empty"),
        ("<!DOCTYPE html>", "a.1D", "web page"),
        (b"\x81\x8d\x90", "a.txt", "not text in UTF-8"),
        (text() + "1.5,2.5", "a.csv", "line 10 has 2 cells"),
        ("1.5,2.5\n" + text(), "a.csv", "line 1 has 2 cells"),
        (text().replace(str(X[0, 2]), "oops"), "a.csv", "line 1, column 3 is 'oops'"),
        (text().replace(str(X[4, 0]), "oops"), "a.csv", "line 5, column 1 is 'oops'"),
        (text("\t").replace(str(X[3, 1]), "1,234"), "a.tsv", "both points and commas"),
        (text().replace(str(X[2, 0]), "#DIV/0!"), "a.csv", "line 3, column 1 is '#DIV/0!'"),
        (text(head="a,b,c,d\n"), "a.csv", "4 names for 6"),
        (text(head="a,b,c,d,e,a\n"), "a.csv", "'a' more than once"),
        (text(head="9,4,7,1,3,8\n"), "a.csv", "could be labels or values"),
        (text(values=np.corrcoef(X.T)), "a.csv", "connectivity matrix"),
        (text(values=np.full((3, 2100), 0.5)), "a.csv", "2,000 ROIs"),
        (saved(np.save, np.zeros((20_001, 2))), "a.npy", "20,000 frames"),
        (saved(np.save, np.zeros((2, 3, 4))), "a.npy", "not a matrix"),
        (saved(np.save, np.array([{}])), "a.npy", "objects"),
        (b"not matlab", "a.mat", "Cannot read"),
        (text(), "a.doc", "ends in"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_rightly_is_named(read, content, name, message):
    with pytest.raises(BenchError, match=name) as caught:
        read(content, name)
    assert message in str(caught.value)


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(1 << 32)
    with pytest.raises(BenchError, match="the limit is 256 MiB"):
        read_series(tmp_path / "huge.csv")


@given(
    st.lists(
        st.sampled_from([*'\n\n\n,,,;\t "#', "1", "2.5", "-3e2", "n/a", "a", "0[?]"]), max_size=40
    )
)
def test_any_text_is_a_matrix_or_a_clear_error(pieces):
    try:
        values, _, columns, *_ = matrix.parse_matrix("".join(pieces), (100, 100))
    except ValueError as error:
        assert str(error).startswith(("it", "line", "by line", "column"))  # noqa: PT017
    else:
        assert values.size
        assert columns is None or len(columns) == values.shape[1]


def test_the_makers_own_files(real_data):
    samples = real_data / "samples"
    for pattern, rois, first in (
        ("athena/*", 190, 2),
        ("abide/*", 200, 0),
        ("bids/giga*/**/*.tsv", 100, 0),
    ):
        paths = list(samples.glob(pattern))
        assert paths
        for path in paths:
            expected = np.loadtxt(path, skiprows=1, usecols=range(first, first + rois))
            np.testing.assert_array_equal(read_series(path).values, expected)
