"""Every built-in passes, and each check catches a plugin that is broken in its way."""

import numpy as np
import pytest
import torch
from torch import nn

from boldbench.benchmark import check, checks_for, list_plugins, load_cohort
from boldbench.registry import Fold, Network, Recipe, State, register
from boldbench.registry.nn import Kernel, Mask

pytestmark = pytest.mark.usefixtures("_one_thread")

NEED_A_COMPILER = {"compiled", "flex"}  # which takes minutes. test_survey.py covers them.
# enhanced_transformer has the transformers' full sizes.
SMALLER = {"timm": "timm:model=test_resnet"} | {
    name: f"{name}:width=64,hidden=64,heads=2" for name in ("enc_dec", "enc_time", "enc_roi")
}
BUILT_IN = [
    SMALLER.get(plugin.name, plugin.name)
    for plugin in list_plugins()
    if plugin.origin == "boldbench" and plugin.name not in {*NEED_A_COMPILER, "demo"}
]


def failures(name, **options):
    return {o.name: o.detail for o in check(name, **options) if o.status == "failed"}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """So that the images are resampled only once."""
    return tmp_path_factory.mktemp("images")


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_passes(name, cache, monkeypatch):
    monkeypatch.setenv("BOLDBENCH_CACHE", str(cache))
    assert failures(name) == {}


@pytest.mark.simulates
def test_the_demo_cohort_passes():
    assert failures("demo:rois=12") == {}


def test_a_dataset_that_loads_otherwise_each_time():
    seeds = iter(range(9))
    body = {"load": lambda self, *_: load_cohort(f"demo:subjects=40,rois=4,seed={next(seeds)}")}
    register("datasets", "broken")(type("Broken", (), body))
    assert [*failures("broken")] == ["repeatable"]


def network(forward, **attributes):
    """Registers `broken`, whose features come from `forward(module, batch)`."""

    class Module(nn.Module):
        def __init__(self, rois):
            super().__init__()
            self.scale, self.out = nn.Parameter(torch.ones(rois)), nn.Linear(rois, 1)
            self.unsaved = torch.tensor(np.random.default_rng().normal(size=rois)).float()

        def forward(self, batch):
            return self.out(forward(self, batch))[:, 0]

    body = {"build": lambda self, shape, parts: Module(shape.rois), **attributes}
    register("baselines", "broken")(type("Broken", (Network,), body))


def rough(module, batch):
    return batch.series.diff(dim=1).abs().mean(1) * module.scale


WHOLE = {"reads": "series", "recipe": Recipe(crop=None)}
FAULTS = {
    "gradients": lambda m, b: b.series[:, 0],
    "no_dropout": lambda m, b: nn.functional.dropout(rough(m, b)),
    "batch_invariance": lambda m, b: rough(m, b) - rough(m, b).mean(0),
    "order_invariance": lambda m, b: rough(m, b).cumsum(0),
    "repeatable": lambda m, b: rough(m, b) + m.unsaved,
}


def test_the_unbroken_network_passes():
    network(rough)
    assert failures("broken") == {}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_fails_its_own_check(name):
    network(FAULTS[name])
    assert name in failures("broken")


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_gradient_that_is_not_finite():
    network(lambda m, b: rough(m, b) + (m.scale - m.scale.detach()).sqrt())
    assert "scale is not finite" in failures("broken")["gradients"]


def test_only_the_padding_check_sees_a_mean_over_padding():
    network(rough, **WHOLE)
    assert "padding_invariance" in failures("broken")
    assert "batch_invariance" not in failures("broken")
    network(lambda m, b: b.by_length(lambda piece: rough(m, piece)), **WHOLE)
    assert failures("broken") == {}


class Lengths:
    needs, bias = ("series",), 0.0

    def fit(self, train, validation, context):
        self.bias = 0.1

    def predict(self, subjects):
        return np.array([1 / len(runs[0].series) + self.bias for runs in subjects.runs])

    def state(self):
        return State()

    def restore(self, state, context):
        pass


def test_state_that_is_left_out():
    register("baselines", "broken")(Lengths)
    assert [*failures("broken")] == ["save_and_load"]


def test_scores_of_the_wrong_shape_fail_in_pytest_and_on_the_command_line(bench):
    body = {"predict": lambda self, subjects: np.zeros((len(subjects), 2))}
    register("baselines", "broken")(type("Broken", (Lengths,), body))
    with pytest.raises(AssertionError, match=r"It gave \(6, 2\) for 6 subjects"):
        checks_for("broken")[0]()
    printed = bench("check broken")
    assert printed.exit_code == 1
    assert "broken failed: shapes" in printed.stderr


def test_a_wrong_kernel_fails_its_own_check_and_that_of_a_model_that_uses_it():
    @register("kernels", "careless")
    class Careless(Kernel):
        operations, priority = ("local", "gelu"), 1000

        def run(self, call):
            return call.reference() * 1.02

    assert "On local" in failures("careless")["kernels"]
    Careless.operations = ("gelu",)
    assert "On gelu" in failures("careless")["kernels"]
    assert [*failures("local")] == ["kernels"]


def test_a_mask_that_returns_floats():
    register("masks", "soft")(type("Soft", (Mask,), {"keep": lambda self, p: p.scores}))
    assert "must return booleans" in failures("soft")["shapes"]


@pytest.mark.parametrize(
    ("name", "tested"),
    [
        ("repeatable", lambda cohort: np.random.default_rng().permutation(120)[:30].tolist()),
        ("blind", lambda c: [r for r, s in enumerate(c.subjects) if s.runs[0].series[0, 0] > 0]),
    ],
)
def test_a_split_that_wavers_or_peeks(name, tested):
    body = {"split": lambda self, cohort: [Fold.holding_out(cohort, tested(cohort), 0)]}
    register("splits", "broken")(type("Broken", (), body))
    assert name in failures("broken")


def test_a_split_that_parts_families():
    fold = Fold(tuple(range(0, 120, 3)), tuple(range(1, 120, 3)), tuple(range(2, 120, 3)))
    register("splits", "broken")(type("Broken", (), {"split": lambda self, cohort: [fold]}))
    assert [*failures("broken")] == ["no_leak"]
