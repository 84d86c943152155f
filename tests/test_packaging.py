import json
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("registry", "plugins", "benchmark")


def test_a_wheel_is_whole_and_runs_beside_a_users_own_modules(tmp_path):
    source, user = tmp_path / "source", tmp_path / "user"
    for package in (*PACKAGES, "leaderboards"):
        shutil.copytree(
            ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = {name for name in wheel.namelist() if name.endswith(".py")}
    written = (file for package in PACKAGES for file in (ROOT / package).rglob("*.py"))
    assert packed == {f"boldbench/{file.relative_to(ROOT).as_posix()}" for file in written}

    shipped = tmp_path / "site/boldbench/leaderboards"
    assert [*shipped.glob("adhd200-aal-kfold5/scores/tangent-*.json")]

    (user / "plugins").mkdir(parents=True)
    for name in ("benchmark.py", "registry.py", "plugins/__init__.py"):
        (user / name).write_text("raise SystemExit('a module of the user was imported')")
    # -S keeps the editable install's hook out, and leaves its dependencies to be found by path.
    paths = [str(tmp_path / "site"), sysconfig.get_path("purelib")]
    absent = dict.fromkeys(
        ["nilearn", "nibabel", "pooch", "msgspec", "pandas", "skops", "charset_normalizer"]
    )  # as on many GPU images
    code = f"import sys; sys.path += {paths}; sys.modules.update({absent}); "
    code += "from boldbench.benchmark.cli import bench; bench()"
    line = "run --model enc_dec+local+rank60 --data demo:subjects=20,rois=8 --json"
    line += " --set epochs=1 --set kernels=reference"
    printed = subprocess.check_output([sys.executable, "-S", "-c", code, *line.split()], cwd=user)
    assert json.loads(printed)["model"] == "enc_dec+local20+rank60"
