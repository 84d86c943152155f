"""Choosing a kernel: the first that applies, by a fixed priority and never by timing."""

import contextlib
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Literal, Protocol

from torch import Tensor

from ..errors import BenchError, suggest
from ..naming.discovery import entries
from ..naming.parts import resolve_part


class Operation(Protocol):
    """A dataclass of inputs, the first of them a tensor."""

    @property
    def name(self) -> str: ...

    def reference(self) -> Tensor: ...


class Kernel:
    """A faster way to an operation's reference result, for some devices and shapes."""

    operations: tuple[str, ...] = ()
    devices: tuple[str, ...] = ("cpu", "cuda", "mps")
    priority: int = 0  # the highest is asked first
    role: Literal["ours", "peer", "dense"] = "ours"  # the last two are timed, and never train
    opt_in: str | None = None  # if set, it trains only under `--set kernels=<this>`

    def supports(self, call: Any) -> bool:
        """Whether it can do this call's types and shapes. Its device is one of `devices`."""
        return True

    def run(self, call: Any) -> Tensor:
        raise NotImplementedError


def installed_kernels() -> dict[str, Kernel]:
    """By falling priority. One that cannot be imported is for `bench list --check` to report."""
    found: dict[str, Kernel] = {}
    for entry in entries(["kernels"]):
        with contextlib.suppress(BenchError):
            found[entry.name] = resolve_part(entry.name, "kernels").create()
    return dict(sorted(found.items(), key=lambda named: -named[1].priority))


class Kernels:
    """The kernels that layers may use, and a record of those that they did."""

    def __init__(self, choice: str = "auto") -> None:
        self.used: set[str] = set()
        self.opted_devices: set[str] = set()  # where the kernels that `choice` adds can run
        self._candidates: dict[tuple[str, str], list[tuple[str, Kernel]]] = defaultdict(list)
        if choice == "reference":
            return
        ours = {name: k for name, k in installed_kernels().items() if k.role == "ours"}
        choices = {"auto", "reference", *(k.opt_in for k in ours.values() if k.opt_in)}
        if choice not in choices:
            raise BenchError(f"There are no kernels called {choice!r}. {suggest(choice, choices)}")
        for name, kernel in ours.items():
            if kernel.opt_in in (None, choice):
                self.opted_devices.update(kernel.devices if kernel.opt_in else ())
                for key in itertools.product(kernel.operations, kernel.devices):
                    self._candidates[key].append((name, kernel))

    def compute(self, operation: Operation) -> Tensor:
        device = next(iter(vars(operation).values())).device.type
        for name, kernel in self._candidates[operation.name, device]:
            if kernel.supports(operation):
                self.used.add(f"{operation.name}: {name}")
                return kernel.run(operation)
        self.used.add(f"{operation.name}: reference")
        return operation.reference()

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)


_active: ContextVar[Kernels | None] = ContextVar("kernels", default=None)
_default = functools.cache(Kernels)


def compute(operation: Operation) -> Tensor:
    return (_active.get() or _default()).compute(operation)
