"""What goes into a paper: figures, tables, and the methods paragraph."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from boldbench.benchmark import describe, leaderboard, list_plugins, methods, read_leaderboard, run
from boldbench.benchmark.report.finding import findings
from boldbench.benchmark.report.references import bibtex
from boldbench.registry import BenchError

DATA = "demo:subjects=120,rois=8,frames=60"


@pytest.fixture
def page():
    for model in ("corr", "site", "majority", "length"):
        run(model, DATA, split="kfold3")
    return leaderboard()[1]


def test_a_page_starts_with_what_it_found(page):
    summary = read_leaderboard(page).summary
    (finding,) = findings(summary)
    assert f"corr scores highest, with an AUC within site of {summary.rows[0].value:.3f}" in finding
    assert "Its lead over every other row is significant. After correction" in finding
    assert "1 of the 4 rows is above chance: corr." in finding
    assert page.read_text().split("\n\n")[1] == f"**{finding}**"


@pytest.mark.renders
def test_chosen_rows_are_exported_beside_the_first(page, bench):
    assert bench("export", page, "--row", "site").exit_code == 0
    table = Path("figures/table.tex").read_text()
    assert re.findall(r"^(\w+) &", table, re.MULTILINE) == ["Model", "corr", "site"]
    assert "These are 2 of 4 rows" in table
    starts = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml"}
    for suffix, start in starts.items():
        assert Path(f"figures/forest.{suffix}").read_bytes().startswith(start)
    assert "majority" not in Path("figures/forest.svg").read_text()
    legend = read_leaderboard(page).plot("roc").axes[0].get_legend()
    assert "site: 0.500" in [text.get_text() for text in legend.texts]
    with pytest.raises(BenchError, match="Did you mean 'site'"):
        read_leaderboard(page).export(rows=["sight"])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_published_table_and_every_reference_compile():
    table = Path(__file__).parents[3] / "leaderboards/adhd200-aal-kfold5/table.tex"
    shutil.copy(table.parents[2] / "benchmark/report/references.bib", "all.bib")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}" + "\n"
        + table.read_text() + r"\nocite{*}\bibliographystyle{plain}\bibliography{all}\end{document}"
    )  # fmt: skip
    for program in (["pdflatex", "-halt-on-error"], ["bibtex"], ["pdflatex", "-halt-on-error"]):
        done = subprocess.run([*program, "paper"], capture_output=True, text=True, input="")
        assert done.returncode == 0, done.stdout


def test_the_methods_say_what_was_run(bench):
    recipe = {"epochs": 2, "lr": 0.003, "clip": 1}
    result = run(
        "mean_mlp", DATA, split="kfold3", seeds=[0, 1], folds=[0, 2], recipe=recipe, where="sex=1"
    )
    said = bench("methods", result.folder).stdout
    for fact in (
        "of a simulated cohort", "with sex=1", "mean_mlp (Popov et al. 2024)",
        "learning rate 0.003", "up to 2 epochs", "clip=1", "2 of 3 folds", "over 2 seeds",
        "@article{popov2024", f"was {result.metrics.auc_within_site:.3f}",
    ):  # fmt: skip
        assert fact in said
    assert "trained with" not in methods(run("tangent", DATA)).paragraph


def test_the_cohorts_and_both_papers_have_whole_references_and_others_a_stub():
    names = [plugin.name for plugin in list_plugins("datasets")] + [
        "enc_dec",
        "sc_cnn",
        "tangent+combat",
    ]
    found = bibtex(citation for name in names for citation in describe(name).citations)
    assert (found.count("@"), "TO BE" in found) == (12, False)
    assert "@misc{doe2031,\n  note = {TO BE COMPLETED: Doe et al. 2031}" in bibtex(
        ["Doe et al. 2031"]
    )
