"""Run DINOv2 on windows, in batches that suit the device and are shared between threads."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import torch
from torch import Tensor

from hyrs.model.dinov2 import Dinov2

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
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise
            self.batch = len(batch) // 2
            return
        for request, cells in zip(batch, encoded, strict=True):
            request.cells.append(cells.to(request.precision))


_making = threading.Lock()


def encoder(device: torch.device, tuned: bool) -> Encoder:
    with _making:
        return _encoder(device, tuned)


@cache
def _encoder(device: torch.device, tuned: bool) -> Encoder:
    if tuned and device.type == "cpu":
        from hyrs.model.cpu_graph import run_dinov2  # A GPU box needs no OpenVINO.

        return Encoder(run_dinov2, CPU_BATCH)
    dinov2 = Dinov2().to(device)
    batch = CPU_BATCH if device.type == "cpu" else GPU_BATCH
    return Encoder(lambda windows: dinov2(windows.to(device)), batch)
