"""Training under `torchrun`. With one process, all of this does nothing."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

Loss = Callable[[np.random.Generator], Tensor]


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # One process may wait long for another to fill its feature cache.
    dist.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=12)
    )
    try:
        yield
    finally:
        dist.destroy_process_group()


def rank() -> int:
    """Only process 0 writes."""
    return int(os.environ.get("RANK", 0)) if "WORLD_SIZE" in os.environ else 0


def share(batch: int) -> int:
    """This process's part of a batch."""
    return math.ceil(batch / dist.get_world_size()) if dist.is_initialized() else batch


def wait() -> None:
    if dist.is_initialized():
        dist.barrier()


def averaged(module: nn.Module, loss: Loss) -> Loss:
    """A loss whose gradients in `module` are the mean over all processes."""
    if not dist.is_initialized():
        return loss
    return DistributedDataParallel(_Step(module, loss), find_unused_parameters=True)


class _Step(nn.Module):
    """DDP watches one `forward`, whereas a loss calls several of a module's methods."""

    def __init__(self, module: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.module, self.loss = module, loss

    def forward(self, rng: np.random.Generator) -> Tensor:
        return self.loss(rng)
