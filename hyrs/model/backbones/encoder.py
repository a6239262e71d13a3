"""Run a trunk on windows, in batches that suit the device and are shared between threads."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from hyrs.config.backbones import FrozenConfig
from hyrs.model.backbones.trunks import build_trunk
from hyrs.model.device import is_out_of_memory

CPU_BATCH, GPU_BATCH = 6, 128  # Windows.


@dataclass(eq=False)
class _Request:
    window: np.ndarray
    precision: torch.dtype
    cells: list[Tensor] = field(default_factory=list)  # Empty until it is served.


class Encoder:
    """One thread has the device at a time, and takes along the windows of those that wait."""

    def __init__(self, run: Callable[[Tensor], Tensor], batch: int) -> None:
        self._run, self.batch = run, batch
        self._turn, self._waiting = threading.Lock(), list[_Request]()

    def __call__(self, windows: Sequence[np.ndarray], precision: torch.dtype) -> list[Tensor]:
        """uint8 [height, width, 3] -> [cells, channels], for each window."""
        requests = [_Request(window, precision) for window in windows]
        self._waiting.extend(requests)
        with self._turn:
            try:
                for request in requests:
                    while not request.cells:
                        self._serve(request.window.shape)
            finally:
                for request in requests:
                    self._waiting.remove(request)
        return [request.cells[0] for request in requests]

    def _serve(self, shape: tuple[int, ...]) -> None:
        alike = [r for r in self._waiting.copy() if not r.cells and r.window.shape == shape]
        batch = alike[: self.batch]
        try:
            encoded = self._run(torch.from_numpy(np.stack([r.window for r in batch])))
        except RuntimeError as error:
            if len(batch) == 1 or not is_out_of_memory(error):
                raise
            self.batch = len(batch) // 2
            return
        for request, cells in zip(batch, encoded, strict=True):
            request.cells.append(cells.to(request.precision))


_making = threading.Lock()


def encoder(config: FrozenConfig, device: torch.device, low_precision: bool) -> Encoder:
    with _making:
        return _encoder(config, device, low_precision)


@cache
def _encoder(config: FrozenConfig, device: torch.device, low_precision: bool) -> Encoder:
    if low_precision and device.type == "cpu":
        from hyrs.model.backbones.cpu_graph import run_trunk  # A GPU box needs no OpenVINO.

        return Encoder(partial(run_trunk, config), CPU_BATCH)
    trunk = build_trunk(config).to(device)
    batch = CPU_BATCH if device.type == "cpu" else GPU_BATCH
    return Encoder(lambda windows: trunk(windows.to(device)), batch)
