import subprocess
import sys
from pathlib import Path

import pytest

from boldbench.benchmark import describe, list_plugins, run
from boldbench.registry import BenchError, load_plugin_file, register, resolve
from boldbench.registry.naming import discovery

TINY = "enc_dec:width=32,hidden=32,heads=1+coattn1"
CAUSAL = (Path(__file__).parents[3] / "examples/causal.py").read_text()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a distribution with one mask on the path."""

    def install(distribution, name, source):
        info = tmp_path / f"{distribution}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {distribution}\nVersion: 1\n")
        entry = f"[boldbench.masks]\n{name} = {distribution}:Causal\n"
        (info / "entry_points.txt").write_text(entry)
        (tmp_path / f"{distribution}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        discovery._installed.cache_clear()

    yield install
    discovery._installed.cache_clear()


def test_listing_imports_no_plugin_and_no_torch():
    code = (
        "import sys; from boldbench.benchmark import cli, list_plugins; assert list_plugins();"
        "print([m for m in sys.modules if m.startswith(('torch', 'boldbench.plugins'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_every_built_in_imports():
    assert [item.problem for item in list_plugins(check=True) if item.problem] == []


def test_an_installed_mask_composes_by_name(install):
    install("good_masks", "causal", CAUSAL)
    assert resolve("enc_dec+causal2").name == "enc_dec+causal2"
    assert resolve("enc_dec+causal").name == "enc_dec+causal0"  # once imported, still one claim


@pytest.mark.parametrize(
    ("distribution", "name", "source", "cause"),
    [
        ("raises", "causal", "raise RuntimeError('no licence')", "no licence"),
        ("exits", "causal", "import sys; sys.exit(3)", "SystemExit"),
        ("misshapen", "causal", "class Causal: pass", "must be a class with keep"),
        ("squats", "cnn", CAUSAL.replace("@register", "#"), "claimed by boldbench and by squats"),
    ],
)
def test_a_broken_plugin_harms_only_who_selects_it(
    install, bench, distribution, name, source, cause
):
    install(distribution, name, source)
    assert resolve("enc_dec+local").name == "enc_dec+local20"
    assert bench("list").exit_code == 0
    with pytest.raises(BenchError, match=distribution):
        resolve(f"enc_dec+{name}")
    checked = bench("list --check")
    assert checked.exit_code == 1
    assert cause in checked.stderr


def test_a_file_plugin_trains_and_an_edit_reruns_it(cohort):
    def result():
        return run(f"{TINY}+causal", cohort, recipe={"epochs": 1}, plugins=["mine.py"])

    Path("mine.py").write_text(CAUSAL)
    first = result()
    assert result().cached
    Path("mine.py").write_text(CAUSAL.replace("<=", ">="))
    edited = result()
    assert not edited.cached
    assert edited.jobs[0].scores != first.jobs[0].scores


def test_editing_a_module_that_a_plugin_imports_reruns_it(tmp_path):
    Path("shift.py").write_text("BY = 0.0\n")
    Path("mine.py").write_text(
        "import shift\nfrom boldbench.registry import register\n"
        "from boldbench.plugins.baselines.prevalence import Majority\n"
        "@register('baselines', 'shifted')\nclass Shifted(Majority): pass\n"
    )
    code = (
        "from boldbench.benchmark import run;"
        "print(run('shifted', 'demo:subjects=40,rois=4', plugins=['mine.py']).cached)"
    )

    def cached():
        return subprocess.check_output([sys.executable, "-c", code], text=True).strip()

    assert (cached(), cached()) == ("False", "True")
    Path("shift.py").write_text("BY = 0.125\n")
    assert cached() == "False"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = (", "SyntaxError"),
        ("x = 1", "has no plugin"),
        (CAUSAL.replace('"masks"', '"mask"'), "'masks'"),
    ],
)
def test_a_bad_plugin_file_is_named(source, message):
    Path("mine.py").write_text(source)
    with pytest.raises(BenchError, match=f"mine.py.*{message}"):
        load_plugin_file("mine.py")


@pytest.mark.parametrize("decorator", ["", "@dataclass(frozen=True)"])
def test_a_masks_bare_axis_is_its_default(decorator):
    source = CAUSAL.replace("@dataclass(frozen=True)", decorator)
    Path("mine.py").write_text(source.replace("ahead: int = 0", 'ahead, axis = 0, "roi"'))
    described = describe("enc_dec+causal", plugins=["mine.py"])
    assert [layer.name for layer in described.layers if "causal" in layer.note] == ["decoder.own"]


def test_a_recipe_plugin_replaces_the_default():
    @register("recipes", "brief")
    class Brief:
        def __init__(self, epochs: int = 2):
            self.epochs = epochs

        def revise(self, default):
            return default.updated({"epochs": self.epochs})

    recipe = resolve("enhanced_transformer+brief3").recipe
    assert (recipe.epochs, recipe.lr) == (3, 1e-5)


def test_a_users_plugin_keeps_a_name_that_a_built_in_took_later(install):
    install("older", "spectrum", CAUSAL.replace("@register", "#"))
    assert "older" in [part.entry.origin for part in resolve("enc_dec+spectrum2").parts]
    assert resolve("spectrum").base.entry.built_in
