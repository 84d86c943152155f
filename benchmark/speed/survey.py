"""`time_kernels`: check every implementation of every case, then time them side by side."""

import contextlib
import dataclasses
import functools
import statistics
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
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

ROUNDS, ROUND_SECONDS = 5, 0.1  # implementations take turns, so a busy spell slows them alike


@dataclass
class Row:
    """A figure is None where it was not measured. Times are medians."""

    operation: str
    implementation: str
    role: str
    shape: tuple[int, ...]
    dtype: str
    mask: str | None = None
    status: str = "ok"  # or "forward only", "unsupported", "wrong", or "failed: " and why
    error: float | None = None  # the largest relative error against the float64 reference
    first_call_seconds: float | None = None  # compilation, or loading it from a cache
    forward_seconds: float | None = None
    forward_backward_seconds: float | None = None
    spread: float | None = None  # the interquartile range of that, as a share of it
    cold_seconds: float | None = None  # these two are on CUDA only
    replay_seconds: float | None = None
    tokens_per_second: float | None = None
    tflops: float | None = None
    peak_bytes: int | None = None
    ratio_to_best_peer: float | None = None
    share_of_limit: float | None = None

    @property
    def broken(self) -> bool:
        return self.role == "ours" and self.status.startswith(("wrong", "failed"))

    def record(self, times: list[float], tokens: int) -> None:
        low, median, high = np.percentile(times, [25, 50, 75]).tolist()
        self.forward_backward_seconds, self.spread = median, (high - low) / median
        self.tokens_per_second = tokens / median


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
        from .page import write_page

        return write_page(self, user_path(out), command)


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
    rows, ready = [], []
    for name, kernel in case.kernels().items():
        if wanted and name not in wanted:
            continue
        rows.append(
            row := Row(case.operation, name, kernel.role, case.shape, case.dtype, case.mask)
        )
        own = call if kernel.supports(call) else changed(call, Tensor.detach)
        if not kernel.supports(own):
            row.status = "unsupported"
        elif _passes(row, kernel, own, gradient):
            ready.append((row, kernel, own))

    _time_rows(case, call, gradient, ready)
    return rows


def _time_rows(
    case: Case, call: Call, gradient: Tensor, ready: list[tuple[Row, Kernel, Call]]
) -> None:
    """The kernels take turns, so that a drift in the machine's speed falls on all alike."""
    forward: dict[str, list[float]] = {row.implementation: [] for row, _, _ in ready}
    whole: dict[str, list[float]] = {row.implementation: [] for row, _, _ in ready}
    for _ in range(ROUNDS):
        for row, kernel, own in ready:
            work: clock.Work = functools.partial(kernel.run, own)
            forward[row.implementation] += clock.samples(work, case.device, ROUND_SECONDS / 2)
            if row.status == "ok":
                work = functools.partial(both_passes, kernel.run, own, gradient)
                whole[row.implementation] += clock.samples(work, case.device, ROUND_SECONDS)

    operations, traffic = case.work(call)
    rates = clock.product_rate(case.dtype, case.device), clock.copy_rate(case.device)
    limit = max(operations / rates[0], traffic / rates[1])
    peers = [whole[r.implementation] for r, _, _ in ready if r.role == "peer" and r.status == "ok"]
    for row, kernel, own in ready:
        row.forward_seconds = statistics.median(forward[row.implementation])
        if times := whole[row.implementation]:
            row.record(times, case.tokens)
            median = statistics.median(times)
            row.tflops, row.share_of_limit = operations / median / 1e12, limit / median
            row.ratio_to_best_peer = min(map(statistics.median, peers)) / median if peers else None
            _measure_more(
                row, functools.partial(both_passes, kernel.run, own, gradient), case.device
            )


def _measure_more(row: Row, work: clock.Work, device: torch.device) -> None:
    row.peak_bytes = clock.peak_bytes(work, device)
    if device.type == "cuda":
        row.cold_seconds = statistics.median(clock.cold_samples(work, device))
        with contextlib.suppress(RuntimeError):  # not everything can be captured
            row.replay_seconds = statistics.median(clock.replay_samples(work, device))


def _passes(row: Row, kernel: Kernel, call: Call, gradient: Tensor) -> bool:
    """Run it once, check it, and note the outcome in `row`."""
    backward = call.query.requires_grad
    try:
        started = time.perf_counter()
        both_passes(kernel.run, call, gradient) if backward else kernel.run(call)
        row.first_call_seconds = time.perf_counter() - started
        error = accuracy.worst_error(kernel, call, gradient)
    except Exception as failure:  # a peer that finds no compiler, say, must stop no other row
        row.status = (
            f"failed: {type(failure).__name__}: {str(failure).strip().partition(chr(10))[0]}"
        )
        return False
    row.error = error if np.isfinite(error) else None
    right = error <= accuracy.TOLERANCE[call.query.dtype]
    row.status = "wrong" if not right else "ok" if backward else "forward only"
    return right


def _time_step(model: Model, rois: int, device: torch.device) -> Row:
    with training_step(model, rois, device) as (step, engine):
        shape = (engine.recipe.batch_size, engine.recipe.crop or USUAL_FRAMES, rois)
        dtype = str(engine.dtype).removeprefix("torch.")
        row = Row("step", model.spec.preset or model.spec.name, "ours", shape, dtype)
        row.first_call_seconds = clock.seconds(step, device)
        row.peak_bytes = clock.peak_bytes(step, device)
        step()  # which a graph is captured in
        row.record(clock.samples(step, device, 1, ROUNDS), shape[0] * sum(shape[1:]))
    return row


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
