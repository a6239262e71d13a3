"""DINOv2 compiled by OpenVINO, which picks the CPU's fastest native precision by itself."""

import hashlib
import inspect
import sys
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from hyrs.data.tiling import STRIDE
from hyrs.model import dinov2
from hyrs.paths import atomic, cache_dir

# OpenVINO reports its own import to an analytics service. Without this module it uses a stub.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402


def run_dinov2(windows: Tensor) -> Tensor:
    # One request per call, because the result stays in the request's memory.
    request = _compiled().create_infer_request()
    return torch.from_numpy(request.infer(windows.numpy(), share_outputs=True)[0])


@cache
def _compiled() -> openvino.CompiledModel:
    recipe = inspect.getsource(dinov2) + openvino.__version__
    path = cache_dir("graphs") / f"{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.xml"
    with suppress(RuntimeError):  # Missing or damaged: convert it again.
        return openvino.compile_model(path, "CPU")
    _convert(path)
    return openvino.compile_model(path, "CPU")


def _convert(path: Path) -> None:
    example = torch.zeros(2, 3 * STRIDE, 4 * STRIDE, 3, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"), torch.autocast("cpu", enabled=False):
        graph = openvino.convert_model(
            dinov2.Dinov2(), example_input=example, input=[[-1, -1, -1, 3]]
        )
    with atomic(path) as topology, atomic(path.with_suffix(".bin")) as weights:
        openvino.serialize(graph, topology, weights)
