"""Choosing a kernel: the first that applies, by a fixed priority and never by timing."""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Literal, Protocol

from torch import Tensor

from ..errors import BenchError, suggest
from ..naming.discovery import entries
from ..naming.parts import resolve_part
from ..traits import traits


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


def trains_under(choice: str, kernel: Kernel) -> bool:
    """Whether a recipe whose `kernels` is `choice` may use it."""
    if kernel.role != "ours" or choice == "reference":
        return False
    return kernel.opt_in in (None, choice) or traits(kernel).unasked


class Kernels:
    """The kernels that layers may use, and a record of those that they did."""

    def __init__(self, choice: str = "auto") -> None:
        self.choice, self.used = choice, set[str]()
        self._installed = {} if choice == "reference" else installed_kernels()
        self._offered: dict[str, dict[str, Kernel]] = {}
        optional = [k for k in self._installed.values() if k.role == "ours" and k.opt_in]
        choices = {"auto", "reference", *(str(k.opt_in) for k in optional)}
        if choice not in choices:
            raise BenchError(f"There are no kernels called {choice!r}. {suggest(choice, choices)}")
        # Where the kernels that `choice` adds can run
        self.opted_devices = {d for k in optional if k.opt_in == choice for d in k.devices}

    def offered(self, device: str) -> dict[str, Kernel]:
        if device not in self._offered:
            self._offered[device] = {
                name: kernel
                for name, kernel in self._installed.items()
                if device in kernel.devices and trains_under(self.choice, kernel)
            }
        return self._offered[device]

    def compute(self, operation: Operation) -> Tensor:
        wanted, device = operation.name, next(iter(vars(operation).values())).device.type
        for name, kernel in self.offered(device).items():
            if wanted in kernel.operations and kernel.supports(operation):
                self.used.add(f"{wanted}: {name}")
                return kernel.run(operation)
        self.used.add(f"{wanted}: reference")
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
