"""DINOv2 compiled by OpenVINO, in the fastest precisions that are native to the CPU."""

import sys
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from hyrs.data.imagery.tiling import STRIDE
from hyrs.model import dinov2, int8
from hyrs.paths import atomic, cache_dir, file_digest

# OpenVINO reports its own import to an analytics service. Without this module it uses a stub.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402


def run_dinov2(windows: Tensor) -> Tensor:
    # One request per call, because the result stays in the request's memory.
    request = _compiled().create_infer_request()
    return torch.from_numpy(request.infer(windows.numpy(), share_outputs=True)[0])


@cache
def _compiled() -> openvino.CompiledModel:
    sources = Path(dinov2.__file__), Path(int8.__file__), int8.RANGES
    name = file_digest(sources, (openvino.__version__, int8.is_native()))
    path = cache_dir("graphs") / f"{name}.xml"
    with suppress(RuntimeError):  # Missing or damaged: convert it again.
        return openvino.compile_model(path, "CPU")
    _convert(path)
    return openvino.compile_model(path, "CPU")


def _convert(path: Path) -> None:
    example = torch.zeros(2, 3 * STRIDE, 4 * STRIDE, 3, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"), torch.autocast("cpu", enabled=False):
        model = int8.quantised(dinov2.Dinov2()) if int8.is_native() else dinov2.Dinov2()
        graph = openvino.convert_model(model, example_input=example, input=[[-1, -1, -1, 3]])
    with atomic(path) as topology, atomic(path.with_suffix(".bin")) as weights:
        openvino.serialize(graph, topology, weights)
