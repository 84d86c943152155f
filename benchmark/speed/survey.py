"""`time_kernels`: check every implementation of every case, then time them side by side."""

import contextlib
import dataclasses
import functools
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...registry import BenchError, load_plugin_files, suggest
from ...registry.nn import Kernel, installed_kernels
from ...registry.paths import user_path
from ..output.progress import messages
from ..runs.fitting import versions
from ..runs.model import USUAL_ROIS, Model
from ..training.devices import choose_device, device_name
from . import accuracy, clock
from .cases import USUAL_FRAMES, Call, Case, both_passes, cases, changed, training_step
from .page import write_page
from .rows import Row

ROUNDS, ROUND_SECONDS = 5, 0.1  # implementations take turns, so a busy spell slows them alike


@dataclass(frozen=True)
class Survey:
    device: str
    hardware: dict[str, str]
    rows: list[Row] = field(repr=False)

    def records(self) -> list[dict[str, object]]:
        """What `bench kernels --json` prints."""
        return [dataclasses.asdict(row) for row in self.rows]

    def write_page(self, out: str | Path, command: str = "bench kernels") -> Path:
        """A markdown page and its plot, in the folder `out`."""
        return write_page(self.device, self.hardware, self.rows, user_path(out), command)


def time_kernels(
    device: str = "auto",
    *,
    operations: Sequence[str] = (),
    implementations: Sequence[str] = (),
    dtypes: Sequence[str] = (),
    rois: Sequence[int] = (),
    frames: Sequence[int] = (),
    shapes: Sequence[Sequence[int]] = (),
    models: Sequence[str] = (),
    recipe: Mapping[str, object] | None = None,
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
) -> Survey:
    """The arguments are those of `bench kernels`. `models` turns the default operations off."""
    load_plugin_files(plugins)
    place, known = choose_device(device), installed_kernels()
    for name in implementations:
        if name not in known:
            raise BenchError(f"There is no kernel called {name!r}. {suggest(name, known)}")
    if recipe and not models:
        raise BenchError("--set changes the recipe of a --model, and none is given.")
    if not all(1 <= count <= 2000 for count in rois):
        raise BenchError(f"--rois is from 1 to 2,000. Got {', '.join(map(str, rois))}.")
    networks = [Model.named(name, recipe) for name in models]
    for model in networks:
        if model.recipe is None:
            raise BenchError(f"{model.spec.name} is not a network, so it has no step to time.")
        model.check(device)
    chosen = (
        cases(place, operations, dtypes, rois, frames, shapes) if operations or not models else []
    )

    console = messages(quiet)
    rows = []
    for done, case in enumerate(chosen):
        console.print(
            f"{done + 1}/{len(chosen)} {case.mask or 'additive'} {case.shape} {case.dtype}"
        )
        rows += _time_case(case, implementations)
    for model in networks:
        for count in rois or [USUAL_ROIS]:
            console.print(f"a step of {model.spec.name} with {count} ROIs")
            rows.append(_time_step(model, count, place))
    return Survey(place.type, _hardware(place, sorted({case.dtype for case in chosen})), rows)


def _time_case(case: Case, wanted: Sequence[str]) -> list[Row]:
    call, gradient = case.inputs()
    rows, ready = {}, {}
    for name, kernel in case.kernels().items():
        if wanted and name not in wanted:
            continue
        row = Row(
            case.operation, name, kernel.role, case.shape, case.dtype, case.mask, "unsupported"
        )
        own = call if kernel.supports(call) else changed(call, Tensor.detach)
        rows[name] = _checked(row, kernel, own, gradient) if kernel.supports(own) else row
        if rows[name].status in ("ok", "forward only"):
            ready[name] = kernel, own
    forward, whole = _take_turns(ready, gradient, case.device)

    operations, traffic = case.work(call)
    rates = clock.product_rate(case.dtype, case.device), clock.copy_rate(case.device)
    limit = max(operations / rates[0], traffic / rates[1])
    peers = [statistics.median(whole[name]) for name in whole if rows[name].role == "peer"]
    for name, (kernel, own) in ready.items():
        rows[name] = replace(rows[name], forward_seconds=statistics.median(forward[name]))
        if name in whole:
            median = statistics.median(whole[name])
            row = replace(
                rows[name].timed(whole[name], case.tokens),
                tflops=operations / median / 1e12,
                share_of_limit=limit / median,
                ratio_to_best_peer=min(peers) / median if peers else None,
            )
            work = functools.partial(both_passes, kernel.run, own, gradient)
            rows[name] = _measured_further(row, work, case.device)
    return [*rows.values()]


def _take_turns(
    ready: dict[str, tuple[Kernel, Call]], gradient: Tensor, device: torch.device
) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """The times of each kernel's forward pass, and of both passes where it has them."""
    forward: dict[str, list[float]] = defaultdict(list)
    whole: dict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        for name, (kernel, call) in ready.items():
            forward[name] += clock.samples(
                functools.partial(kernel.run, call), device, ROUND_SECONDS / 2
            )
            if call.query.requires_grad:
                work = functools.partial(both_passes, kernel.run, call, gradient)
                whole[name] += clock.samples(work, device, ROUND_SECONDS)
    return forward, whole


def _measured_further(row: Row, work: clock.Work, device: torch.device) -> Row:
    row = replace(row, peak_bytes=clock.peak_bytes(work, device))
    if device.type == "cuda":
        row = replace(row, cold_seconds=statistics.median(clock.cold_samples(work, device)))
        with contextlib.suppress(RuntimeError):  # not everything can be captured
            row = replace(row, replay_seconds=statistics.median(clock.replay_samples(work, device)))
    return row


def _checked(row: Row, kernel: Kernel, call: Call, gradient: Tensor) -> Row:
    """After running it once, and comparing it with the reference."""
    backward = call.query.requires_grad
    try:
        started = time.perf_counter()
        both_passes(kernel.run, call, gradient) if backward else kernel.run(call)
        row = replace(row, first_call_seconds=time.perf_counter() - started)
        error = accuracy.worst_error(kernel, call, gradient)
    except Exception as failure:  # a peer that finds no compiler, say, must stop no other row
        first_line = str(failure).strip().partition("\n")[0]
        return replace(row, status=f"failed: {type(failure).__name__}: {first_line}")
    status = "ok" if backward else "forward only"
    if not error <= accuracy.TOLERANCE[call.query.dtype]:
        status = "wrong"
    return replace(row, status=status, error=error if np.isfinite(error) else None)


def _time_step(model: Model, rois: int, device: torch.device) -> Row:
    with training_step(model, rois, device) as (step, engine):
        shape = (engine.recipe.batch_size, engine.recipe.crop or USUAL_FRAMES, rois)
        dtype = str(engine.dtype).removeprefix("torch.")
        row = Row("step", model.spec.preset or model.spec.name, "ours", shape, dtype)
        row = replace(row, first_call_seconds=clock.seconds(step, device))
        row = replace(row, peak_bytes=clock.peak_bytes(step, device))
        step()  # which a graph is captured in
        return row.timed(clock.samples(step, device, 1, ROUNDS), shape[0] * sum(shape[1:]))


def _hardware(device: torch.device, dtypes: list[str]) -> dict[str, str]:
    facts = {"device": device_name(device)}
    if device.type == "cpu":
        facts["device"] += f", {torch.backends.cpu.get_cpu_capability()}"
        facts["threads"] = str(torch.get_num_threads())
    for dtype in dtypes:
        facts[f"{dtype} products"] = f"{clock.product_rate(dtype, device) / 1e9:,.0f} GFLOP/s"
    if dtypes:
        facts["memory copy"] = f"{clock.copy_rate(device) / 1e9:,.0f} GB/s"
    return facts | {"software": ", ".join(f"{k} {v}" for k, v in versions().items())}
