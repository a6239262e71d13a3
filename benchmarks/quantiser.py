"""HyRS's 8-bit DINOv2 against NNCF's: the features' error, and CPU time on one thread.

pip install nncf
python benchmarks/quantiser.py DATA
"""

import time
from pathlib import Path

import numpy as np
import torch
import typer

from hyrs.config.backbones import DINOV2_SMALL
from hyrs.data.labels.layouts import read_split
from hyrs.model.backbones import cpu_graph, int8
from hyrs.model.backbones.trunks import build_trunk

SIDE = DINOV2_SMALL.window * DINOV2_SMALL.stride


def windows(data: Path, split: str, every: int) -> np.ndarray:
    return np.stack(
        [s.open().pixels[:SIDE, :SIDE] for s in read_split(data, split).samples[::every]]
    )


def main(data: Path) -> None:
    import nncf  # After cpu_graph, which switches off the telemetry that the two share.
    from nncf.quantization.advanced_parameters import AdvancedSmoothQuantParameters

    calibration, test = (
        nncf.Dataset(list(windows(data, "train", 20)[:, None])),
        windows(data, "val", 22),
    )
    plain = cpu_graph.converted(DINOV2_SMALL, None)
    graphs = {"Not quantised": plain}
    graphs["HyRS"] = cpu_graph.converted(DINOV2_SMALL, int8.RANGES[DINOV2_SMALL.repository])
    like_ours = nncf.AdvancedQuantizationParameters(
        smooth_quant_alphas=AdvancedSmoothQuantParameters(matmul=int8.SMOOTHING),
        overflow_fix=nncf.OverflowFix.DISABLE,
    )
    for title, settings in {"NNCF": None, "NNCF with our smoothing": like_ours}.items():
        graphs[title] = nncf.quantize(
            plain.clone(),
            calibration,
            model_type=nncf.ModelType.TRANSFORMER,
            advanced_parameters=settings,
        )
    exact = build_trunk(DINOV2_SMALL)(torch.from_numpy(test)).numpy()
    for title, graph in graphs.items():
        model = cpu_graph.openvino.compile_model(graph, "CPU", {"INFERENCE_NUM_THREADS": 1})
        seconds = []
        for _ in range(4):
            start = time.process_time()
            features = model(test)[0]
            seconds.append((time.process_time() - start) / len(test))
        error = np.linalg.norm(features - exact) / np.linalg.norm(exact)
        print(f"{title}: error {error:.1%}, {1000 * min(seconds):.0f} ms a window")


if __name__ == "__main__":
    typer.run(main)
