"""Where a network runs, and in which type."""

import functools
import re
import sys

import torch

from ...registry import BenchError


def choose_device(name: str) -> torch.device:
    """`auto` is a CUDA GPU if one works here, and else the CPU. MPS has to be asked for."""
    gpus, problem = usable_gpus()
    if name in ("auto", "cuda") and gpus:
        return torch.device("cuda" if gpus[0] == "cuda:0" else gpus[0])
    if name == "auto":
        if problem:
            _say_once(f"Using the CPU. {problem}")
        return torch.device("cpu")
    present = [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
    if name not in present:
        raise BenchError(
            f"There is no device {name!r} here. {problem}Choose from: auto, {', '.join(present)}."
        )
    return torch.device(name)


def usable_gpus() -> tuple[list[str], str]:
    """Their names, and a sentence on any that this build of torch cannot use."""
    if not (count := torch.cuda.device_count()):
        return [], ""
    if not torch.cuda.is_available():
        return [], (
            f"There is a GPU, but CUDA {torch.version.cuda} cannot start. The NVIDIA driver is "
            "probably too old for this build of torch. "
        )
    oldest = min((int(re.sub(r"\D", "", name)) for name in _architectures()), default=0)
    usable, problem = [], ""
    for index in range(count):
        major, minor = torch.cuda.get_device_capability(index)
        if 10 * major + minor >= oldest:
            usable.append(f"cuda:{index}")
        else:
            problem = (
                f"GPU {index} has compute capability {major}.{minor}, and this build of torch "
                f"needs {oldest / 10} or later. "
            )
    return usable, problem


def _architectures() -> list[str]:
    return [name for name in torch.cuda.get_arch_list() if name.startswith(("sm_", "compute_"))]


@functools.cache
def _say_once(text: str) -> None:
    print(text.strip(), file=sys.stderr)


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 where the hardware multiplies in it. Emulation is slower than float32."""
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return str(torch.cpu.get_capabilities()["cpu_name"]) if device.type == "cpu" else "Apple GPU"
