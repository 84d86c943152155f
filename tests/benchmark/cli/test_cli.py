import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import pytest

from boldbench.registry import register

SMALL = "--data demo:subjects=60,rois=4"


def test_json_is_alone_on_stdout(bench):
    first, again = (bench(f"run --model pheno {SMALL} --split kfold --json") for _ in "12")
    printed = json.loads(first.stdout)
    assert {k: printed["data"][k] for k in ("name", "subjects", "rois", "simulated")} == {
        "name": "demo", "subjects": 60, "rois": 4, "simulated": True,
    }  # fmt: skip
    assert list(printed["metrics"]) == [
        "accuracy", "balanced_accuracy", "sensitivity", "specificity", "auc", "auc_within_site",
        "auc_matched",
    ]  # fmt: skip
    assert len(Path(printed["predictions"]).read_text().splitlines()) == 61
    assert json.loads(again.stdout) == printed | {"cached": True} != printed


def test_the_table_has_each_fold_and_site(bench):
    shown = bench(f"run --model site {SMALL},confound=1 --split kfold3").stdout
    assert all(word in shown for word in ("simulated", "fold 2", "site-4", "n/a"))


def test_a_sites_name_stays_text(bench, cohort):
    names = ["[bold]a[/x]", "=1+1", ":smile:", 'b,"c"']

    @register("datasets", "odd")
    class Odd:
        def load(self, directory, atlas):
            renamed = [
                dataclasses.replace(s, site=names[int(s.site[-1]) - 1]) for s in cohort.subjects
            ]
            return dataclasses.replace(cohort, name="../odd", subjects=renamed)

    shown = bench("run --model site --data odd").stdout
    assert all(name in shown for name in names)
    (file,) = Path("results").rglob("*.csv")
    assert ",'=1+1," in file.read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --model enc_dec+lokal", "Did you mean 'local'"),
        ("run --model enc_dec --set epoch=3", "Did you mean 'epochs'"),
        ("run --model enc_dec --set epochs", "KEY=VALUE"),
        ("run --model enc_time+rank --data adhd200 --data-dir nowhere", "enc_time has none"),
        ("run --model site --set epochs=3", "no recipe"),
        ("run --model site --data adhd", "Did you mean 'adhd200'"),
        ("run --model site --data adhd200", "bench data fetch adhd200"),
        ("run --model site --data adhd200 --data-dir nowhere", "nowhere does not exist"),
        ("run --model site --data adhd200 --data-dir .", "no ADHD-200 series"),
        ("run --model site --data-dir .", "takes no --data-dir"),
        ("run --model site --split lsoo", "Did you mean 'loso'"),
        ("run --model site --device tpu", "no device 'tpu'"),
        ("run --model site --seed -1", "A seed is a whole number"),
        ("run --model site --plugin none.py", "does not exist"),
        (f"run --model site {SMALL} --split kfold --fold 5", "from 0 to 4"),
        (f"run --model site {SMALL} --out /dev/null", "Cannot write"),
        (f"run --model pheno {SMALL} --no-phenotypes", "needs phenotypes"),
        ("run --model site --permute-labels 0 --permute-labels 1", "takes one value"),
        ("run --model site --model pheno", "--model takes one value"),
        ("leaderboard reslts", "reslts does not exist"),
        ("sweep controls --slurm --gpus 2", "would leave GPUs idle"),
        ("sweep controls --slurm --memory 4G --sbatch mem-per-cpu=1G", "not both"),
        ("list maks", "Did you mean 'masks'"),
    ],
)
def test_a_mistake_gets_one_message(bench, line, message):
    done = bench(line)
    assert done.exit_code != 0
    assert (done.stdout, done.stderr.count("Error:")) == ("", 1)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("enhanced_transformer", ["cnn+local20+rank60+coattn4", "lr=1e-05", "3,530,965", "Ties"]),
        ("sc_cnn_attention+rank9", ["self-attention over roi, rank9", "Source: Zhang"]),
        ("rank30", ["k=30", "mask"]),
        ("pheno_site", ["phenotypes, site"]),
        ("demo", ["effect=1.0"]),
    ],
)
def test_describe(bench, name, words):
    shown = bench("describe", name).stdout
    assert [word for word in words if word not in shown] == []


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("run --model enh", ["enhanced_transformer"]),
        ("run --model enc_dec+local5+l", ["enc_dec+local5+linear", "enc_dec+local5+logit"]),
        ("describe ran", ["random", "rank"]),
        ("run --data a", ["abide", "adhd200"]),
        ("sweep sta", ["standard"]),
    ],
)
def test_a_shell_completes_names(line, offered):
    from click.shell_completion import BashComplete

    from boldbench.benchmark.cli import bench

    *words, typed = line.split()
    found = BashComplete(bench, {}, "bench", "").get_completions(words, typed)
    assert [one.value for one in found] == offered


def test_listing_plugins_imports_no_numpy():
    code = (
        "import sys; from boldbench.benchmark.cli import bench\n"
        "bench(['list'], standalone_mode=False); print('numpy' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert ("mean_mlp" in printed, printed.split()[-1]) == (True, "False")
