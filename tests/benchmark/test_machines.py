"""Machines unlike this one, on mocks and in subprocesses."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from boldbench.benchmark import Slurm, describe, explain, list_plugins, run
from boldbench.benchmark.runs.model import Model
from boldbench.benchmark.speed.cases import training_step
from boldbench.benchmark.sweeps import local, slurm
from boldbench.benchmark.sweeps.plan import plan_sweep
from boldbench.benchmark.training import adam, building, devices, engine, probes, trainer
from boldbench.plugins.baselines.prevalence import Majority
from boldbench.registry import BenchError, memory, register

DATA = "demo:subjects=40,rois=4,frames=32"
BENCH = [sys.executable, "-m", "boldbench.benchmark"]
SMALL = "enc_dec:width=16,hidden=16,heads=2"
NETWORKS = [
    *(
        plugin.name
        for kind in ("backbones", "baselines", "presets")
        for plugin in list_plugins(kind)
        if plugin.name != "timm" and Model.named(plugin.name).is_network
    ),
    "timm:model=test_resnet",
    f"{SMALL}+conv+random4+additive+attnpool",
    f"{SMALL}+fc+dilated+bilstm+logit",
]


class Strays(TorchDispatchMode):
    """Notes each operation that a CUDA graph could not hold, or that a GPU is slow at."""

    def __init__(self):
        super().__init__()
        self.operations, self.found = 0, set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.operations += 1
        for tensor in tree_leaves([args, kwargs, result]):
            on_host = isinstance(tensor, torch.Tensor) and tensor.device.type == "cpu"
            if (on_host and tensor.ndim) or getattr(tensor, "dtype", None) == torch.float64:
                self.found.add(str(operation))
        return result


@pytest.mark.parametrize("name", NETWORKS)
def test_a_step_holds_no_cpu_tensor_and_no_float64(name, monkeypatch):
    """The meta device has no values, so a step that waits for one fails too."""
    monkeypatch.setattr(trainer, "choose_device", torch.device)
    monkeypatch.setattr(engine.torch, "autocast", lambda *_, **__: contextlib.nullcontext())
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda device=None: False)
    monkeypatch.setattr(adam.Adam, "step", lambda self, gradients: None)
    crop = (
        {"crop": 40} if describe(name).recipe.crop is None and Model.named(name).has("crop") else {}
    )
    model = Model.named(name, {"batch_size": 4, **crop})
    with training_step(model, 12, torch.device("meta")) as (step, _):
        step()  # as before a graph is captured
        with Strays() as strays:
            step()
    assert strays.operations > 10
    assert strays.found == set()


@pytest.fixture
def gpus(monkeypatch):
    def pretend(capabilities, driver=True):
        devices._say_once.cache_clear()
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: driver)
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])

    return pretend


@pytest.mark.parametrize(
    ("capability", "driver", "why"),
    [((9, 0), False, "driver"), ((6, 1), True, "needs 7.5 or later")],
)
def test_a_gpu_that_cannot_be_used_is_passed_over_with_the_reason(
    gpus, capsys, capability, driver, why
):
    jobs = plan_sweep("masks", data=DATA).jobs
    gpus([capability], driver)
    assert devices.choose_device("auto").type == "cpu"
    assert why in capsys.readouterr().err
    assert {device for device, _ in local.share(jobs, 2, "auto")} == {"auto"}
    with pytest.raises(BenchError, match=why):
        devices.choose_device("cuda")


def test_auto_takes_the_gpu_that_works_and_never_apples(gpus, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    gpus([], driver=False)
    assert [devices.choose_device(name).type for name in ("auto", "mps")] == ["cpu", "mps"]
    gpus([(5, 2), (8, 0)])
    assert devices.choose_device("auto") == torch.device("cuda:1")


def test_gradients_for_explain_are_taken_without_cudnn(monkeypatch):
    result, real, enabled = (
        run("mean_lstm:width=4", DATA, recipe={"epochs": 1}),
        probes.contributions,
        [],
    )
    monkeypatch.setattr(
        probes, "contributions", lambda *a: enabled.append(torch.backends.cudnn.enabled) or real(*a)
    )
    explain(result)
    assert ({*enabled}, torch.backends.cudnn.enabled) == ({False}, True)


def test_slurm_is_asked_for_memory_once_and_a_gpu_that_it_gives_must_work(monkeypatch):
    submitit, asked = pytest.importorskip("submitit"), {}

    class Recording:
        def __init__(self, *_):
            self.update_parameters, self.submit_array = asked.update, list

    monkeypatch.setattr(submitit, "SlurmExecutor", Recording)
    plan = plan_sweep("controls", data=DATA)
    (bundle,) = slurm._submit(
        plan, [plan.jobs], "auto", Slurm(gpus=1, options={"mem-per-cpu": "4G"})
    )
    script = submitit.slurm.slurm._make_sbatch_string("true", "logs", **asked)
    assert ("--mem-per-cpu=4G" in script, "--mem=" in script) == (True, False)
    assert (bundle.device, Slurm().memory_per_node) == ("cuda", "8G")


def test_kernels_compile_where_nothing_can_be_cached():
    """numba finds no place for its cache, as in a read-only container."""
    code = (
        "import json, numba.core.caching as caching; caching.CacheImpl._locator_classes = []\n"
        "from boldbench.benchmark import run\n"
        f"print(run('tangent', '{DATA}').metrics.accuracy is not None)\n"
        f"result = run('mean_mlp:width=32', '{DATA}', recipe={{'epochs': 1}})\n"
        "print(result.jobs[0].provenance.networks[0].kernels)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.startswith("True")
    assert "numba_norm" in printed


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "ascii"])
def test_output_prints_in_any_encoding(encoding):
    folders = [str(run(model, DATA).folder) for model in ("site", "pheno")]
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    assert b"A - B" in subprocess.check_output([*BENCH, "compare", *folders], env=environment)


def test_work_that_cannot_fit_in_memory_is_refused_with_its_size(monkeypatch):
    for module in (building, memory):
        monkeypatch.setattr(module, "memory_left", lambda: 2e8)
    with pytest.raises(
        BenchError, match=r"[\d,]{11} weights, needs about 13\.\d GB.* 0\.2 GB is left"
    ):
        run("enc_dec:width=2048,depth=24", DATA)
    with pytest.raises(BenchError, match=r"1,500 ROIs needs about 0\.\d GB"):
        run("corr", "demo:subjects=40,rois=1500,frames=16")
    register("baselines", "greedy")(
        type("Greedy", (Majority,), {"fit": lambda *_: torch.empty(2**50)})
    )
    with pytest.raises(BenchError, match="greedy ran out of memory"):
        run("greedy", DATA)


def test_a_limit_on_the_address_space_is_seen():
    code = (
        "import resource; from boldbench.registry.memory import memory_left\n"
        "resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)); print(memory_left())"
    )
    assert 0 < float(subprocess.check_output([sys.executable, "-c", code])) < 2**31


def test_only_our_own_processes_have_malloc_tuned():
    code = (
        "import ctypes, json, types; calls = []\n"
        "from boldbench.benchmark import run; from boldbench.benchmark.cli import bench\n"
        "from boldbench.benchmark.training import allocator\n"
        "libc = types.SimpleNamespace(mallopt=lambda *a: calls.append(a), malloc_trim=int)\n"
        "allocator.ctypes = types.SimpleNamespace(CDLL=lambda name: libc)\n"
        f"run('mean_mlp', '{DATA}', recipe={{'epochs': 1}}); before = len(calls)\n"
        f"bench('run --model mean_mlp --data {DATA} --set epochs=2'.split(), "
        "standalone_mode=False)\n"
        "print(json.dumps([before, len(calls) > 0]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert json.loads(printed.splitlines()[-1]) == [0, True]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_extracts_workers_end_with_it():
    nibabel.save(nibabel.Nifti1Image(np.arange(8, dtype="i2").reshape(2, 2, 2), np.eye(4)), "a.nii")
    for number in range(2):
        Path(f"s{number}.nii").touch()
    Path("sitecustomize.py").write_text(
        "import nibabel, time\n"
        "def load(path, real=nibabel.load, **options):\n"
        "    if 'a.nii' not in str(path):\n"
        "        open('busy', 'w'), time.sleep(600)\n"
        "    return real(path, **options)\n"
        "nibabel.load = load"
    )
    line = "data extract s{subject}.nii --atlas a.nii --confounds none --out out --jobs 2"
    environment = os.environ | {"PYTHONPATH": os.getcwd()}
    process = subprocess.Popen([*BENCH, *line.split()], env=environment, start_new_session=True)

    def members():
        stats = []
        for path in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                stats.append(path.read_text().rpartition(")")[2].split())
        return [fields for fields in stats if int(fields[3]) == process.pid and fields[0] != "Z"]

    def until(condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    try:
        until(Path("busy").exists)
        assert len(members()) > 2
        process.terminate()
        process.wait()
        until(lambda: not members())
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
