import pytest

from boldbench.benchmark import checks_for

NAMES = ["example", "gated", "centroid", "waves", "halves", "inplace_gelu"]
CHECKS = [pytest.param(check, id=f"{name}-{check}") for name in NAMES for check in checks_for(name)]


@pytest.mark.parametrize("check", CHECKS)
def test_conformance(check):
    check()
