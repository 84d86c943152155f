import json
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from boldbench.benchmark import time_kernels
from boldbench.benchmark.output.drawing import new_figure
from boldbench.benchmark.runs.model import Model
from boldbench.benchmark.speed import clock, page, survey
from boldbench.benchmark.speed.cases import Case, cases, training_step
from boldbench.benchmark.speed.rows import Row
from boldbench.registry import register
from boldbench.registry.nn import Kernel, Kernels, Mask

CPU = torch.device("cpu")
SMALL = "kernels --device cpu --shape 2,2,70,32 --dtype float32"
EAGER = "--kernel numba_attention --kernel numba_additive --kernel plain --kernel masked_sdpa"


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(survey, "ROUND_SECONDS", 0)


def test_the_default_cases_are_the_atlases_and_scans():
    found = {(case.operation, case.shape) for case in cases(CPU)}
    assert len(found) == 11
    assert found >= {
        ("rank", (128, 4, 190, 64)),
        ("local", (128, 8, 60, 32)),
        ("local", (8, 8, 1200, 32)),
        ("additive", (32, 116, 32)),
    }


def test_operations_count_the_keys_that_must_be_scored():
    def operations(mask):
        case = Case(mask, (2, 3, 10, 8), "float32", CPU)
        return case.work(case.inputs()[0])[0]

    assert operations("local1") == pytest.approx(3.5 * 4 * 2 * 3 * 28 * 8)
    assert operations("rank2") == 3.5 * 4 * 2 * 3 * 100 * 8


@pytest.mark.renders
def test_json_rows_and_the_page(bench):
    done = bench(f"{SMALL} --dtype bfloat16 {EAGER} --kernel dense_sdpa --json")
    rows = json.loads(done.stdout)
    assert done.exit_code == 0
    assert {row["status"] for row in rows} == {"ok"}
    assert {row["role"] for row in rows} == {"ours", "peer", "dense"}
    ranked = [row for row in rows if (row["operation"], row["dtype"]) == ("rank", "float32")]
    best = min(row["forward_backward_seconds"] for row in ranked if row["role"] == "peer")
    for row in ranked:
        assert row["ratio_to_best_peer"] == pytest.approx(best / row["forward_backward_seconds"])
    shown, _, hidden = Path("results/kernels-cpu.md").read_text().partition("<details>")
    ours = [row["ratio_to_best_peer"] for row in rows if row["role"] == "ours"]
    assert f"are {min(ours):.1f} to {max(ours):.1f} times as fast" in shown.splitlines()[2]
    assert "### additive, 2 × 70 × 32, bfloat16" in hidden
    assert Path("results/kernels-cpu.png").read_bytes().startswith(b"\x89PNG")


def test_the_compiled_peers_agree_with_the_reference():
    options = {"operations": ["rank9"], "dtypes": ["float32"], "shapes": [(2, 2, 40, 32)]}
    rows = time_kernels("cpu", implementations=["compiled", "flex"], **options).rows
    assert [(row.status, row.forward_backward_seconds is None) for row in rows] == [
        ("ok", False),
        ("forward only", True),
    ]


def test_a_third_partys_mask_and_kernels_appear_and_are_checked(bench):
    @register("masks", "causal")
    class Causal(Mask):
        def keep(self, pairs):
            return pairs.key <= pairs.query

    def add(name, run, supports=True):
        methods = {"run": lambda _, call: run(call), "supports": lambda _, call: supports}
        register("kernels", name)(type(name, (Kernel,), {"operations": ("masked",), **methods}))

    add("right", lambda call: call.reference())
    add("bad_value", lambda call: call.reference() + 0.01)
    add("bad_gradient", lambda call: call.reference() + 0.01 * (call.key - call.key.detach()))
    add("nan", lambda call: call.reference() * torch.nan)
    add("crashes", lambda call: 1 / 0)
    add("picky", lambda call: call.reference(), supports=False)
    names = ["right", "bad_value", "bad_gradient", "nan", "crashes", "picky", "numba_attention"]
    done = bench(f"{SMALL} --json", *(f"--kernel={name}" for name in names))
    rows = {r["implementation"]: r for r in json.loads(done.stdout) if r["operation"] == "causal"}
    statuses = [rows[name]["status"].partition(":")[0] for name in names]
    assert statuses == ["ok", "wrong", "wrong", "wrong", "failed", "unsupported", "ok"]
    timed = {name for name in names if rows[name]["forward_backward_seconds"]}
    assert (timed, done.exit_code) == ({"right", "numba_attention"}, 1)


def test_a_step_is_timed_for_any_model(bench):
    shown = bench("kernels --model enc_roi+rank3 --rois 9 --set batch_size=4 --device cpu").stdout
    assert "step, 4 × 60 × 9" in shown
    assert "enc_roi+rank3" in shown


def test_peak_memory_sees_an_allocation_and_additive_attention_makes_no_large_one():
    case = Case(None, (4, 400, 64), "float32", CPU)
    call = case.inputs()[0]
    Kernels().compute(call)
    hidden = 4 * 400 * 400 * 64 * 4
    if (plain := clock.peak_bytes(call.reference, CPU)) is None:
        pytest.skip("peak memory cannot be measured here")
    assert clock.peak_bytes(lambda: Kernels().compute(call), CPU) < hidden / 5 < hidden < plain


@pytest.mark.parametrize("runs", [False, True])
def test_no_peer_trains_and_triton_trains_unasked_only_where_it_runs(monkeypatch, runs):
    monkeypatch.setattr("boldbench.plugins.kernels.cuda.launch._runs_here", lambda: runs)
    triton = {f"triton_{layer}" for layer in ("attention", "additive", "gelu", "norm", "residual")}
    assert {name.split("_")[0] for name in Kernels().offered("cpu")} == {"numba"}
    assert {*Kernels().offered("cuda")} == {"torch_attention"} | (triton if runs else set())
    assert {*Kernels("triton").offered("cuda")} == {"torch_attention"} | triton
    assert not Kernels("reference").offered("cuda")


def test_a_step_reads_no_value_back_from_its_device():
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            seen.add(operation.__name__.split(".")[0])
            return operation(*args, **kwargs or {})

    seen = set()
    model = Model.named("enhanced_transformer", {"batch_size": 2, "kernels": "reference"})
    with training_step(model, 70, CPU) as (step, engine), Watch():
        engine._pool = None  # stay on this thread, which the mode watches
        step()
    assert {"topk", "_fused_adam_"} <= seen
    assert not seen & {"_local_scalar_dense", "nonzero", "equal", "masked_select"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("kernels --op rnak", "Did you mean 'rank'"),
        ("kernels --kernel flx", "Did you mean 'flex'"),
        ("kernels --device cpu --dtype float16", "the types are float32, bfloat16"),
        ("kernels --shape 1,2,3", "four numbers"),
        ("kernels --shape 128,8,99999,64", "Use fewer subjects"),
        ("kernels --frames 0", "at least 1"),
        ("kernels --op local --rois 50", "Nothing to time"),
        ("kernels --model site", "not a network"),
        ("run --model enc_dec --set kernels=plain", "no kernels called 'plain'"),
        ("run --model enc_dec --set kernels=triton --device cpu", "needs cuda"),
        ("run --model enc_dec --set graphs=true --device cpu", "needs CUDA"),
    ],
)
def test_a_mistake_is_named(bench, line, message):
    done = bench(line)
    assert (done.exit_code, message in done.stderr) == (1, True), done.stderr


def test_the_plots_ticks_are_plain_numbers():
    rates = {60: 30_000, 240: 90_000, 1200: 250_000}
    rows = [
        Row("local", "numba_attention", "ours", (1, 1, n, 32), "float32", tokens_per_second=rate)
        for n, rate in rates.items()
    ]
    figure = new_figure((6, 3), lambda canvas: page._draw(canvas, rows, ["local"], ["float32"]))
    figure.draw_without_rendering()
    labels = {label.get_text() for label in figure.axes[0].get_yticklabels(which="both")}
    assert {"50,000", "100,000", "200,000"} <= labels
    assert not any("$" in label for label in labels)
