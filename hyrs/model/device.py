"""Choose where the network runs, and at what precision."""

import torch

from hyrs.errors import HyrsError


def pick_device(name: str = "auto") -> torch.device:
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    usable = [kind for kind, present in available.items() if present]
    if name != "auto" and name not in usable:
        raise HyrsError(f"No {name} device here. Choose from auto, {', '.join(usable)}.")
    return torch.device(usable[0] if name == "auto" else name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is native. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def autocast(device: torch.device, enabled: bool = True) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled and has_bfloat16(device))


def describe(device: torch.device) -> str:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
    return f"{name}, {'bfloat16' if has_bfloat16(device) else 'float32'}"
