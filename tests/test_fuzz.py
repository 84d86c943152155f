"""Our parsers, on damaged copies of good input. The only failure allowed is a clear error.

BOLDBENCH_FUZZ_EXAMPLES makes a longer run.
"""

import contextlib
import itertools
import os
import re
import tomllib
from pathlib import Path

import lab
import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from boldbench.benchmark import describe, load_cohort, status
from boldbench.benchmark.cli import sweep_views as views
from boldbench.registry import BenchError, Run
from boldbench.registry.io import read_series

pytestmark = pytest.mark.usefixtures("_one_thread")

SUITE = """name = "s"
version = 2
data = [ "demo:subjects=20,rois=4,frames=16,sites=1" ]
split = "kfold2"
seeds = [ 0 , 1 ]
phenotypes = [ true , false ]
models = [ "site" , "bnt" ]
permute_labels = 1
[recipe]
epochs = [ 1 , 2 ]
[[grid]]
model = "enc_dec+rank"
rank.k = [ 2 , "off" ]
recipe.lr = 0.1
choose_by = "auc"
[[reported]]
model = "site"
accuracy = 0.5
sites = { A = 0.5 }
"""
VALUES = [
    '""', '"x"', '"."', '".."', '"/x"', '"~x"', '"\\u0000"', '"é|<b>"', '"a.toml"', '"{subject}"',
    '"**"', '"off"', f'"{"x" * 300}"', "0", "-1", "1e999", "nan", "9" * 30, "1.5", "true", "[]",
    "[[]]", "{}", "{ a = 1 }", "[ {} ]", "2020-01-01", "12:00:00", "", "\n", "=", ",", ";", "\t",
    "\0", "n/a", '"', "#",
]  # fmt: skip

fuzz = settings(
    max_examples=int(os.environ.get("BOLDBENCH_FUZZ_EXAMPLES", 150)),
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@st.composite
def damaged(draw, text, token=r'"[^"\n]*"|[\w.]+|.|\n'):
    """Some of its words replaced by awkward values, or by its other words."""
    words = re.findall(token, text)
    places = [place for place, word in enumerate(words) if word != " "]
    for _ in range(draw(st.integers(1, 3))):
        words[draw(st.sampled_from(places))] = draw(
            st.sampled_from(VALUES) | st.sampled_from(words)
        )
    return "".join(words)


@fuzz
@given(damaged(SUITE))
def test_suite_files(text):
    Path("suite.toml").write_text(text)
    with contextlib.suppress(BenchError):
        found = status("suite.toml")
        assert found.counts["left"] == len(found.plan.jobs) > 0
        assert [*views.sweep_view(found)]
        written = tomllib.loads(text)
        assert found.plan.suite.name == (written.get("name") or "suite")
        seeds = {*np.ravel(written.get("seeds", 0))}
        assert all(
            {*grid.seeds} == seeds for grid in found.plan.suite.grids if grid.model == "site"
        )


@fuzz
@given(
    damaged("sc_cnn:width=8+conv:blocks=2,pool=2+additive4+dilated:step=2,axis=roi+logit", r"\w+|.")
)
def test_names(name):
    with contextlib.suppress(BenchError):
        described = describe(name)
        assert describe(described.name).parts == described.parts
        given = {key: value for part in described.parts for key, value in part.arguments.items()}
        for key, value in re.findall(r"\b(width|step|pool)=(\d+)\b(?![.])", name):
            assert given[key] == int(value)


@pytest.mark.parametrize("file", ["lab.toml", "participants.csv", "series/00101.csv"])
def test_a_cohorts_files(file):
    lab.write_lab(4)

    @fuzz
    @given(damaged(Path(file).read_text()), st.booleans())
    def load(text, unlabelled):
        Path(file).write_text(text)
        with contextlib.suppress(BenchError):
            for subject in load_cohort("lab.toml", unlabelled=unlabelled).subjects:
                assert_as_written(subject, file, text)

    load()


def assert_as_written(subject, file, text):
    """Whatever the damage did not touch must load as it was written, or not at all."""
    number = int(subject.id) - 101
    row = lab.rows(4)[number]
    if not file.endswith(f"{subject.id}.csv"):
        series = Run(lab.series(number, 20 + number % 3)).series
        np.testing.assert_array_equal(subject.runs[0].series[:, :6], series)
    lines = text.splitlines()
    if file.startswith("series") or {",".join(row), ",".join(lab.HEADER)} <= {*lines}:
        found = subject.site, subject.phenotypes["age"], subject.motion, subject.label
        assert found == (row[2], float(row[3]), float(row[5]), row[1] == "ADHD")


@fuzz
@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=4),
        elements=st.floats(-1e6, 1e6),
    ),
    st.sampled_from([",", ";", "\t", " ", "  "]),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
    st.booleans(),
)
def test_a_series_loads_as_it_was_written(values, delimiter, ending, header, quoted):
    values = values + np.random.default_rng(0).random(values.shape)  # so that none counts rows
    assume(len(values) != values.shape[1])  # a square one may be refused as connectivity
    names = [f"roi{column}x" for column in range(values.shape[1])]
    rows = [names] * header + [[*map(repr, row)] for row in values.tolist()]
    lines = (delimiter.join(f'"{cell}"' if quoted else cell for cell in row) for row in rows)
    Path("series.csv").write_bytes(ending.join(lines).encode())
    found = read_series("series.csv")
    np.testing.assert_array_equal(found.values, values)
    assert found.rois == (tuple(names) if header else None)


@pytest.mark.parametrize("load", [status, load_cohort])
def test_every_awkward_value_of_every_key(load):
    lab.write_lab(4)
    text = (
        SUITE.replace("name", 'include = "controls"\natlas = "a"\nname', 1)
        if load is status
        else lab.TOML
    )
    lines, faults = text.splitlines(), []
    for place, value in itertools.product(range(len(lines)), VALUES):
        key, equals, _ = lines[place].partition(" = ")
        others = [
            line
            for line in lines
            if line == lines[place] or not line.startswith(("include", "atlas"))
        ]
        if equals:
            Path("file.toml").write_text(
                "\n".join(f"{key} = {value}" if line == lines[place] else line for line in others)
            )
            try:
                load("file.toml")
            except BenchError:
                continue
            except Exception as error:
                faults.append((key, value[:20], repr(error)[:80]))
    assert faults == []
