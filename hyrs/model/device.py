"""Choose where the network runs, and at what precision."""

import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch

from hyrs.errors import HyrsError

_mps_turn = threading.RLock()


def usable_devices() -> list[str]:
    """The fastest first."""
    return [kind for kind in _present() if not _fault(kind)]


def pick_device(name: str = "auto") -> torch.device:
    if name == "cpu":  # Trying a GPU would take some of its memory.
        return torch.device(name)
    usable = usable_devices()
    if name != "auto" and name not in usable:
        cause = _fault(name) if name in _present() else f"No {name} device here."
        raise HyrsError(f"{cause} Choose from auto, {', '.join(usable)}.")
    return torch.device(usable[0] if name == "auto" else name)


def device_summary(name: str = "auto") -> str:
    """The device that `name` picks, its precision, and why any GPU was passed over."""
    device = pick_device(name)
    title = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
    summary = f"{title}, {'bfloat16' if has_bfloat16(device) else 'float32'}"
    faults = " ".join(filter(None, map(_fault, _present()))) if name == "auto" else ""
    return f"{summary} ({faults})" if faults else summary


def _present() -> list[str]:
    gpus = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [*(kind for kind, present in gpus.items() if present), "cpu"]


@cache
def _fault(kind: str) -> str | None:
    """`is_available` is true even of a GPU that this build of PyTorch has no kernels for."""
    try:
        with exclusive(torch.device(kind)):
            torch.ones(1, device=kind).add(1).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        return f"PyTorch {torch.__version__} cannot use the {kind} device: {cause}."
    return None


def exclusive(device: torch.device) -> AbstractContextManager[object]:
    """Hold this around all work on a device: MPS crashes if two threads use it at once."""
    return _mps_turn if device.type == "mps" else nullcontext()


def is_out_of_memory(error: RuntimeError) -> bool:
    """MPS raises a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is native. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def autocast(device: torch.device, enabled: bool = True) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled and has_bfloat16(device))
