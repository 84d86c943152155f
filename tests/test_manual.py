"""The manual's commands and programs run, on small stand-ins for the cohorts that they name."""

import dataclasses
import glob
import re
import shlex
import shutil
from pathlib import Path
from string import Template

import lab
import numpy as np
import pytest

from boldbench.benchmark import cli, export_folds, read_leaderboard
from boldbench.benchmark.data import loading
from boldbench.benchmark.report import layout
from boldbench.benchmark.report.figures import page_figures
from boldbench.benchmark.report.pages import Page
from boldbench.benchmark.report.reading import _with_rows
from boldbench.benchmark.sweeps import sweeper
from boldbench.benchmark.sweeps.plan import plan_sweep
from boldbench.plugins.datasets.demo import Demo

pytestmark = pytest.mark.usefixtures("_one_thread", "_undrawn_weights")

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need a server, a cluster, images or many minutes, and have tests of their own. Here they
# are only parsed.
PARSED = re.compile(r"data (fetch|extract)|^kernels|--slurm|robustness|(_paper|table5)$")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def _stand_ins(monkeypatch):

    load = loading._read

    def small(request, unlabelled):
        data, atlas = request.word, request.atlas
        if data not in ("demo", "adhd200", "cni"):
            return load(request, unlabelled)
        cohort = Demo(40, rois=6, frames=48, sites=2, seed=len(data)).load(None, None)
        holdout = cohort.holdout if data == "demo" else ()
        real = {"name": data, "atlas": atlas, "simulated": data == "demo", "holdout": holdout}
        return dataclasses.replace(cohort, **real).with_public_labels()

    def no_workers(jobs, shares, progress):
        """They take seconds to start, and have tests of their own."""
        return sweeper.run_here(jobs, "auto", progress)

    monkeypatch.setattr(loading, "_read", small)
    monkeypatch.setattr(sweeper, "run_in_workers", no_workers)
    shutil.copytree(ROOT / "examples", "examples")
    folds = export_folds(split="kfold")
    folds.assign(score=np.linspace(0, 1, len(folds))).to_csv("scores.csv", index=False)
    Path("quick.toml").write_text(blocks(ROOT / "docs/sweeps.md", "toml")[0])
    for number, row in enumerate(lab.rows(40)):
        lab.write_series(f"lab/series/{row[0]}.csv", lab.series(number))
    lab.write_sheet([lab.HEADER, *lab.rows(40)], name="lab/participants.csv")


def parse(words):
    command, context = cli.bench, None
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    command.make_context("bench", words, context)


@pytest.mark.usefixtures("_stand_ins")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if "\nbench " in p.read_text()], ids=lambda p: p.stem
)
def test_a_pages_commands_run_in_order(page, bench):
    variables = {}
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(Template(line).substitute(variables), comments=True)
        if "=" in program:
            variables.update([program.split("=", 1)])
        elif program == "bench" and PARSED.search(" ".join(words)):
            parse(words)
        elif program == "bench":
            words = [found for word in words for found in glob.glob(word) or [word]]
            brief = ["--set", "epochs=1"] * (
                words[0] == "run" and ("enc_dec" in line or "mlp" in line)
            )
            done = bench("", *words, *brief)
            assert done.exit_code == 0, (line, done.stderr)


@pytest.mark.usefixtures("_stand_ins")
def test_the_programs_and_the_grid():
    programs = [
        code
        for name in ("protocol", "own-cohort")
        for code in blocks(ROOT / f"docs/{name}.md", "python")
    ]
    assert len(programs) == 2
    for code in programs:
        exec(code, {})
    Path("grid.toml").write_text(blocks(ROOT / "docs/sweeps.md", "toml")[1])
    assert len(plan_sweep("grid.toml").seeds) == 12


def test_the_readmes_table_is_the_published_one():
    rows = Page.read(ROOT / "leaderboards/adhd200-aal-kfold5").rows
    table = layout.ranking(rows)
    columns = "AUC within site", "95%"
    places = [table.headings.index(name) for name in columns]
    published = {
        (row.label, row.phenotypes): [cells[place] for place in places]
        for row, cells in zip(rows, table.rows, strict=True)
    }
    pattern = r"^\| `(\S+)`[^|]*\| ([^|]+) \| (0\.\d+) \| (\S+) \|$"
    shown = re.findall(pattern, (ROOT / "README.md").read_text(), re.MULTILINE)
    assert len(shown) > 5
    for model, inputs, *figures in shown:
        assert figures == published[model, "phenotypes" in inputs]


def test_the_readmes_figure_shows_the_published_rows_of_its_table():
    """To draw it again, `bench export` those rows, and copy forest.png."""
    names = re.findall(r"^\| `(\S+)` \|", (ROOT / "README.md").read_text(), re.MULTILINE)
    summary = read_leaderboard(ROOT / "leaderboards/adhd200-aal-kfold5").summary
    forest = page_figures(_with_rows(summary, names))[0]
    assert forest.is_drawn(ROOT / "docs/adhd200.png")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [h.lower().replace("`", "").replace(" ", "-") for h in headings]
