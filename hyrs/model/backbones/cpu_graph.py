"""A trunk compiled by OpenVINO, in the fastest precisions that are native to the CPU."""

import sys
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from hyrs.cache import GENERATION
from hyrs.config.backbones import FrozenConfig
from hyrs.model.backbones import int8
from hyrs.model.backbones.trunks import build_trunk
from hyrs.model.hub import BackboneError
from hyrs.paths import atomic, cache_dir, file_digest

# OpenVINO reports its own import to an analytics service. Without this module it uses a stub.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402


def run_trunk(config: FrozenConfig, windows: Tensor) -> Tensor:
    # One request per call, because the result stays in the request's memory.
    request = _compiled(config).create_infer_request()
    return torch.from_numpy(request.infer(windows.numpy(), share_outputs=True)[0])


@cache
def _compiled(config: FrozenConfig) -> openvino.CompiledModel:
    ranges = int8.RANGES.get(config.repository) if int8.is_native() else None
    trunk = config.repository, config.revision, config.taps, config.widths, config.stride
    facts = GENERATION, openvino.__version__, trunk, config.window
    path = cache_dir("graphs") / f"{file_digest([ranges] if ranges else [], facts)}.xml"
    files, seal = (path, path.with_suffix(".bin")), path.with_suffix(".digest")
    with suppress(OSError, RuntimeError):  # Missing or damaged: convert it again.
        if seal.read_bytes() == file_digest(files).encode():
            return openvino.compile_model(path, "CPU")
    graph = converted(config, ranges)
    try:
        with atomic(files[0]) as topology, atomic(files[1]) as weights, atomic(seal) as digest:
            openvino.serialize(graph, topology, weights)
            digest.write_text(file_digest([topology, weights]))
        return openvino.compile_model(path, "CPU")
    except (OSError, RuntimeError) as error:
        raise BackboneError(
            f"Cannot write the compiled backbone to {path.parent}. Free some space there, or set "
            "HYRS_CACHE to another folder."
        ) from error


def converted(config: FrozenConfig, ranges: Path | None) -> openvino.Model:
    example = torch.zeros(2, 3 * config.stride, 4 * config.stride, 3, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"), torch.autocast("cpu", enabled=False):
        trunk = build_trunk(config)
        model = int8.quantised(trunk, ranges) if ranges else trunk
        return openvino.convert_model(model, example_input=example, input=[[-1, -1, -1, 3]])
