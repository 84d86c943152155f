"""The examples work as the plugin guide says, and the guide shows them as they are."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]


def test_the_mask_in_one_file_runs_and_passes_its_checks(bench):
    file = ROOT / "examples/causal.py"
    assert bench("check causal2 --plugin", file).exit_code == 0
    line = "run --model enc_time:width=32+causal --data demo:subjects=40,rois=8 --set epochs=1"
    assert "enc_time:width=32+causal0" in bench(f"{line} --plugin", file).stdout


def test_the_package_installs_trains_and_passes_its_own_tests(tmp_path):
    source = shutil.copytree(ROOT / "examples/package", tmp_path / "package")
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def python(line):
        return subprocess.check_output([sys.executable, "-m", *line.split()], env=env, text=True)

    python(f"pip install --no-deps --no-index --no-build-isolation --target site {source}")
    line = "run --model example --data waves --split halves --set kernels=example --json"
    summary = json.loads(python(f"boldbench.benchmark {line}"))
    assert summary["model"] == "one_block32+spectrum+positive+maxpool+brief"
    assert summary["metrics"]["auc"] > 0.9
    (job,) = tmp_path.rglob("job.json")
    assert "gelu: inplace_gelu" in job.read_text()
    assert re.search(r"\d\d passed", python(f"pytest -q {source}/test_conformance.py"))


@pytest.mark.parametrize(("page", "unquoted"), [("plugins", 0), ("own-model", 1)])
def test_the_guide_quotes_the_examples_as_they_are(page, unquoted):
    guide = (ROOT / f"docs/{page}.md").read_text()
    quotes = re.findall(r"\]\(\.\./(examples/[\w/.]+)\)[^`]*\n\n```\w+\n(.*?)```", guide, re.DOTALL)
    assert len(quotes) == len(re.findall("```(?:python|toml)", guide)) - unquoted >= 3
    for path, code in quotes:
        assert code in (ROOT / path).read_text(), path


def test_the_pipeline_and_the_module_run(capsys, bench):
    runpy.run_path(ROOT / "examples/pipeline.py")
    assert "smallest difference" in capsys.readouterr().out
    printed = subprocess.check_output([sys.executable, ROOT / "examples/module.py"], text=True)
    assert ": above chance" in printed
    assert bench("check my_net --plugin", ROOT / "examples/module.py").exit_code == 0


def test_the_notebook_runs_and_shows_tables_progress_and_a_figure():
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", 4)
    NotebookClient(notebook).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.get("data", {}) for output in outputs]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    assert sum("<table" in one.get("text/html", "") for one in shown) == 4
    assert sum("<progress" in one.get("text/html", "") for one in shown) == 2
    assert "image/png" in shown[-1]
