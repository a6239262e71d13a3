"""The one training loop. Every step is seeded by its number, so resuming changes nothing."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn
from tqdm import trange

from hyrs.config.schema import Count, Positive, Size, Weight
from hyrs.errors import HyrsError
from hyrs.model.device import autocast
from hyrs.paths import atomic
from hyrs.training import ranks

CHECKPOINT_SECONDS = 30

Optimisers = dict[str, torch.optim.Optimizer]


@dataclass(frozen=True)
class Schedule:
    steps: Count
    learning_rate: Positive
    weight_decay: Weight
    batch: Size
    warmup: Size = 100
    cosine: bool = True
    muon: bool = False  # For the large matrices, in place of AdamW. It needs native bfloat16.

    def rate(self, step: int) -> float:
        ramp = min(1, 0.01 + 0.99 * step / self.warmup)
        decay = (1 + math.cos(math.pi * step / self.steps)) / 2 if self.cosine else 1
        return self.learning_rate * ramp * decay


def fit(
    module: nn.Module,
    batch_loss: Callable[[np.random.Generator], Tensor],
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None = None,
    on_step: Callable[[], object] = lambda: None,
) -> None:
    """Train `module` in place, going on from `checkpoint` if it exists."""
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimisers = _optimisers(parameters, schedule)
    start = _restore(checkpoint, module, optimisers) if checkpoint else 0
    module.train()
    batch_loss, rank = ranks.averaged(module, batch_loss), ranks.rank()
    checkpoint = None if rank else checkpoint
    saved = time.monotonic()
    title, total = checkpoint and checkpoint.stem, schedule.steps
    shown = {"desc": title, "initial": start, "total": total} if checkpoint else {"disable": True}
    steps = trange(start, total, **shown)
    for step in steps:
        rng = np.random.default_rng([seed, step, rank])
        torch.manual_seed(rng.integers(2**32))
        with autocast(parameters[0].device):
            loss = batch_loss(rng)
        module.zero_grad()
        loss.backward()
        if not nn.utils.clip_grad_norm_(parameters, 5).isfinite():
            raise HyrsError(f"Training diverged at step {step}. Lower the learning rate.")
        for optimiser in optimisers.values():
            optimiser.param_groups[0]["lr"] = schedule.rate(step)
            optimiser.step()
        steps.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
        on_step()
        if checkpoint and (step + 1 == total or time.monotonic() - saved > CHECKPOINT_SECONDS):
            _save(checkpoint, module, optimisers, step + 1)
            saved = time.monotonic()
    module.eval()


def _optimisers(parameters: list[nn.Parameter], schedule: Schedule) -> Optimisers:
    matrices = [p for p in parameters if schedule.muon and p.ndim == 2 and min(p.shape) >= 32]
    others, decay = (
        [p for p in parameters if all(p is not m for m in matrices)],
        schedule.weight_decay,
    )
    optimisers: Optimisers = {"adamw": torch.optim.AdamW(others, weight_decay=decay, fused=True)}
    if matrices:
        optimisers["muon"] = torch.optim.Muon(
            matrices, weight_decay=decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"
        )
    return optimisers


def _save(path: Path, module: nn.Module, optimisers: Optimisers, step: int) -> None:
    tensors = {f"module/{name}": value for name, value in module.state_dict().items()}
    for kind, optimiser in optimisers.items():
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{kind}{index}/{name}": value for name, value in state.items()}
    tensors["loop/step"] = torch.tensor(step)
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: value.contiguous() for name, value in tensors.items()}))


def _restore(path: Path, module: nn.Module, optimisers: Optimisers) -> int:
    groups: dict[str, dict[str, Tensor]] = {}
    with suppress(FileNotFoundError, SafetensorError):  # Missing or damaged: start afresh.
        # Read, not mapped: Windows cannot replace a file that the optimiser's tensors map.
        for key, value in load(path.read_bytes()).items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = value
    if not groups:
        return 0
    module.load_state_dict(groups.pop("module"))
    step = int(groups.pop("loop")["step"])
    for kind, optimiser in optimisers.items():
        state = {int(g.removeprefix(kind)): v for g, v in groups.items() if g.startswith(kind)}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return step
