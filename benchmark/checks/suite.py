"""Which checks apply to a name, and running them."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Unpack

from ...registry import BenchError, load_plugin_files
from ...registry.naming.discovery import MODEL_KINDS
from ...registry.naming.parts import Part
from ..data.request import CohortOptions, CohortRequest
from ..runs.catalog import named_part
from ..runs.objects import name_of
from .verdicts import Failed, Inapplicable

# The models that a lone part is tried in.
HOST, FEATURES_HOST = "enc_dec:width=64,hidden=64,heads=2", "corr"


@dataclass(frozen=True)
class Outcome:
    name: str
    about: str
    status: Literal["passed", "failed", "not applicable"]
    detail: str = ""


@dataclass(frozen=True)
class Check:
    """Call it in a test: it raises an AssertionError that says what is wrong, or skips."""

    subject: str
    name: str
    about: str
    work: Callable[[], None] = field(repr=False)

    def __str__(self) -> str:
        return self.name

    def __call__(self) -> None:
        self.work()

    def outcome(self) -> Outcome:
        try:
            self.work()
        except Inapplicable as why:
            return Outcome(self.name, self.about, "not applicable", str(why))
        except Exception as error:  # the plugin's own, which must stop no other check
            plain = isinstance(error, Failed | BenchError)
            return Outcome(self.name, self.about, "failed", str(error) if plain else repr(error))
        return Outcome(self.name, self.about, "passed")


def checks_for(
    name: object,
    *,
    device: str = "auto",
    plugins: Iterable[str | Path] = (),
    **options: Unpack[CohortOptions],
) -> list[Check]:
    """The checks of a model or of any one plugin, not yet run. A dataset may need its folder."""
    load_plugin_files(plugins)
    part = named_part(name := name_of(name))
    trial: Any
    if part is None or part.kind in MODEL_KINDS:
        from .models import ModelTrial

        trial = ModelTrial(name if part is None else _hosted(part), device)
    elif part.kind == "kernels":
        from .kernels import KernelTrial

        trial = KernelTrial(part, device)
    else:
        from .cohorts import DatasetTrial, SplitTrial

        trial = (
            SplitTrial(part)
            if part.kind == "splits"
            else DatasetTrial(part, CohortRequest.of(part.name, **options))
        )
    methods = [(n, m) for n, m in vars(type(trial)).items() if n.startswith("check_")]
    return [
        Check(trial.name, n.removeprefix("check_"), m.__doc__, functools.partial(m, trial))
        for n, m in methods
    ]


def check(name: object, **options: Any) -> list[Outcome]:
    """Run them all. The options are those of `checks_for`."""
    return [one.outcome() for one in checks_for(name, **options)]


def _hosted(part: Part) -> str:
    if part.kind == "corrections":
        return f"{FEATURES_HOST}+{part.name}"
    plugin = part.create()
    layer = plugin.layer if part.kind == "masks" and plugin.layer != "all" else 1
    if layer == 1:
        return f"{HOST}+{part.name}"
    return f"{HOST.replace('dec', plugin.axis)},depth={layer}+{part.name}"
