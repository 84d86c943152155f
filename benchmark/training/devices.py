"""Where a network runs, and in which type."""

import torch

from ...registry import BenchError


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA if there is any, then MPS, then the CPU."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = [*(["cuda", *gpus] if torch.cuda.is_available() else [])]
    present += [*(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
    if name != "auto" and name not in present:
        raise BenchError(
            f"There is no device {name!r} here. Choose from: auto, {', '.join(present)}."
        )
    return torch.device(present[0] if name == "auto" else name)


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
