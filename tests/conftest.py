import copy
import dataclasses
import functools
import gc
import os
import tarfile
from pathlib import Path

import pytest
import torch
from backends import INTERPRETED
from click.testing import CliRunner
from hypothesis import register_random, settings
from matplotlib.figure import Figure

from boldbench.benchmark import load_cohort
from boldbench.benchmark.cli import bench as command
from boldbench.benchmark.report import figures
from boldbench.benchmark.runs import result
from boldbench.plugins.datasets._demo_images import DemoImage
from boldbench.plugins.datasets.demo import Demo
from boldbench.registry.naming import discovery

EXAMPLES = 8 if INTERPRETED else 40  # Triton's interpreter takes a second for each
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=EXAMPLES, database=None
)
settings.load_profile("seeded")


if INTERPRETED:
    # About half of the interpreter's time goes to patching Triton again at every call, and to
    # computing overflow checks that only its debug mode reads.
    from triton.runtime import interpreter

    from boldbench.plugins.kernels.cuda import additive, launch

    interpreter._patch_lang = functools.cache(interpreter._patch_lang)
    interpreter._LangPatchScope.restore = lambda scope: None
    builder = interpreter.interpreter_builder
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
    launch.SUMMERS = 32  # so that few rows are more than the programs
    additive.BACKWARD["ROWS"] = 16  # since a program costs the same whatever its tile's size


class TorchRandom:
    """Has hypothesis seed torch before each example."""

    seed = staticmethod(torch.manual_seed)
    getstate = staticmethod(lambda: torch.get_rng_state().numpy().tobytes())
    setstate = staticmethod(lambda state: torch.set_rng_state(torch.ByteTensor(list(state))))


register_random(TorchRandom)


def pytest_configure():
    gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left with one at the end."""
    slowest = ("test_triton.py", "test_voxels.py", "test_learning.py", "test_public_cohorts.py")
    items.sort(key=lambda item: item.path.name not in slowest)
    gc.freeze()  # so that no collection walks the imported libraries again


@pytest.fixture(autouse=True, scope="session")
def _no_users_cache(tmp_path_factory):
    """For fixtures that outlive one test."""
    os.environ["BOLDBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _unrendered(request, monkeypatch):
    """Figures are plotted, but their files hold only a stamp. A run's curves are left out too."""

    def stamp(figure, file, metadata, **options):
        file.write(str(metadata).encode())

    if not request.node.get_closest_marker("renders"):
        monkeypatch.setattr(Figure, "savefig", stamp)
        monkeypatch.setattr(result, "history_figure", lambda jobs, title: Figure())


simulate_once = functools.lru_cache(32)(Demo.load)
draw_once = functools.lru_cache(256)(DemoImage.open)


def copy_of_demo(*arguments):
    """Only its read-only series are shared, so nothing that was computed from them is."""
    cohort = simulate_once(*arguments)
    subjects = [dataclasses.replace(s, runs=[*map(copy.copy, s.runs)]) for s in cohort.subjects]
    return cohort.changed(subjects=subjects)


@pytest.fixture(autouse=True)
def _simulated_once(request, monkeypatch):
    if not request.node.get_closest_marker("simulates"):
        monkeypatch.setattr(Demo, "load", copy_of_demo)
        monkeypatch.setattr(DemoImage, "open", draw_once)


@pytest.fixture
def _one_thread():
    """For tests that train small networks, where a second thread costs more than it saves."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def _undrawn_weights(monkeypatch):
    """For tests that build many large networks, and read none of their scores."""
    monkeypatch.setattr(torch.Tensor, "uniform_", lambda weights, *_, **__: weights.fill_(0.01))
    monkeypatch.setattr(torch.Tensor, "erfinv_", lambda weights: weights)


@pytest.fixture
def _unplotted(monkeypatch):
    """For tests that write many pages. Figures are not even plotted."""
    monkeypatch.setattr(figures.Figure, "png", lambda self: self.stamp)


@pytest.fixture(autouse=True)
def _isolated(request, tmp_path, monkeypatch):
    """Each test has a seed, folders and a registry of its own."""
    torch.default_generator.manual_seed(0)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOLDBENCH_DATA", f"{tmp_path}-data")
    if "unpacked" not in request.fixturenames:  # a real cohort is parsed only once
        monkeypatch.setenv("BOLDBENCH_CACHE", f"{tmp_path}-cache")
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # only a power cut could tell
    monkeypatch.setattr(discovery, "_registered", {})
    monkeypatch.setattr(discovery, "_helpers", {})


@pytest.fixture(scope="session")
def cohort():
    return load_cohort("demo:subjects=80,rois=12,frames=64")


@pytest.fixture
def bench():
    return lambda line, *more: CliRunner().invoke(
        command, [*line.split(), *map(str, more)], catch_exceptions=False
    )


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("BOLDBENCH_TEST_DATA")
    if not folder:
        pytest.skip("BOLDBENCH_TEST_DATA does not name the folder of the real cohorts")
    return Path(folder)


@pytest.fixture(scope="session")
def unpacked(real_data, tmp_path_factory):
    def unpack(name):
        folder = tmp_path_factory.mktemp("real")
        with tarfile.open(real_data / f"{name}.tar.bz2") as archive:
            archive.extractall(folder, filter="data")
        return folder / name

    return unpack


@pytest.fixture(scope="session")
def adhd200_folder(unpacked):
    return unpacked("adhd200")
