import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import hyrs
from hyrs.analysis.decide import Thresholds, decide
from hyrs.config import HeadConfig
from hyrs.config.backbones import DINOV2_SMALL
from hyrs.config.proposals import RandomConfig
from hyrs.data.imagery.scene import Patch
from hyrs.model import device
from hyrs.model.backbones import Features, int8
from hyrs.model.backbones.encoder import Encoder
from hyrs.model.backbones.frozen import neighbour_similarity
from hyrs.model.backbones.trunks import build_trunk
from hyrs.model.boxes import sides
from hyrs.model.head.dynamic import sample_boxes
from hyrs.model.predict import predict
from hyrs.model.proposals.dense import Dense
from hyrs.model.proposals.random_boxes import random_boxes
from tests.helpers import tanks


def known_boxes(network, low_precision=True):
    run = predict(network, Patch(tanks()), ["full"], low_precision=low_precision)["full"]
    boxes = run.boxes_xyxy[decide(run, Thresholds()).known]
    return boxes[np.lexsort((boxes[:, :2] // 90).T)]


@pytest.mark.parametrize("shape", [(1, 1), (5, 10), (4, 27)])
def test_neighbour_similarity_equals_the_plain_loop(shape):
    features = torch.randn(*shape, 6, generator=torch.Generator().manual_seed(0))
    padded = F.pad(features, (0, 0, 3, 3, 3, 3))
    shifted = [padded[y : y + shape[0], x : x + shape[1]] for y in range(7) for x in range(7)]
    expected = torch.stack([F.cosine_similarity(features, s, dim=-1) for s in shifted], dim=-1)
    torch.testing.assert_close(neighbour_similarity(features, 3), expected)


def test_boxes_are_sampled_in_place_from_the_level_that_fits():
    def ramp(stride):  # Each cell holds its own x in pixels, and its stride.
        x = ((torch.arange(1024 // stride) + 0.5) * stride).expand(1024 // stride, -1)
        return torch.stack([x, torch.full_like(x, stride)] * 2)[None]

    boxes = torch.tensor([[100.0, 100, 156, 156], [100, 100, 548, 548]])
    samples = sample_boxes(
        {stride: ramp(stride) for stride in (4, 8, 16, 32)}, boxes, 1, HeadConfig()
    )
    assert samples[0, :7, 0].tolist() == pytest.approx([104, 112, 120, 128, 136, 144, 152])
    assert samples[:, 0, 1].tolist() == pytest.approx([4, 32])


def test_every_random_box_has_area():
    assert sides(random_boxes(RandomConfig(count=5000), (800, 600))).min() > 9


@pytest.mark.parametrize(("other", "expected"), [(36, [33]), (90, [30, 90])])
def test_towers_that_agree_give_one_box_and_others_give_both(
    detector, monkeypatch, other, expected
):
    def tower(width):
        return Dense(torch.tensor([0.0, 0, width, 30]).repeat(1, 4, 1), torch.zeros(1, 4, 2))

    proposer = detector.network.proposer
    monkeypatch.setattr(proposer, "agnostic", lambda _: (tower(other), tower(30)))
    found = proposer.propose(Features.of_cells(tanks()[:14, :14], torch.zeros(1, 1, 1299), 14))
    assert found.boxes_xyxy[-len(expected) :, 2].tolist() == expected
    assert found.objectness[-len(expected) :].tolist() == pytest.approx(
        [0.5, 0.35][: len(expected)]
    )


def test_the_low_precision_path_agrees_with_plain_pytorch(detector):
    np.testing.assert_allclose(
        known_boxes(detector.network), known_boxes(detector.network, False), atol=2
    )


@torch.no_grad()
def test_int8_features_are_close_on_any_cpu():
    windows = torch.from_numpy(tanks()[None])
    exact = (trunk := build_trunk(DINOV2_SMALL))(windows)
    rounded = int8.quantised(trunk, int8.RANGES[DINOV2_SMALL.repository])(windows)
    assert 0.99 < F.cosine_similarity(exact, rounded, dim=-1).mean() < 0.99999


def test_bfloat16_agrees_with_float32(detector, monkeypatch):
    reference = known_boxes(detector.network, False)
    monkeypatch.setattr(device, "has_bfloat16", lambda _: True)  # Emulated where it is not native.
    np.testing.assert_allclose(known_boxes(detector.network), reference, atol=2)


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError, RuntimeError("MPS backend out of memory")]
)
def test_threads_share_batches_which_shrink_when_memory_runs_out(error):
    batches = []

    def run(windows):
        time.sleep(0.2)
        if len(windows) > 4:
            raise error
        batches.append(windows.shape)
        return windows.flatten(1, 2)

    encode = Encoder(run, 16)
    windows = [np.full((2, 2 + (n == 9), 3), n, np.uint8) for n in range(10)]
    with ThreadPoolExecutor(10) as pool:
        found = list(pool.map(lambda window: encode([window], torch.float16), windows))
    assert [cells.unique().tolist() for (cells,) in found] == [[n] for n in range(10)]
    assert 1 < max(shape[0] for shape in batches) <= encode.batch <= 4


def test_detecting_imports_no_torchvision(detector):
    known_boxes(detector.network)  # Compiles the backbone, which does need it.
    code = (
        "import sys, hyrs, numpy; hyrs.load(device='cpu').detect(numpy.eye(50)); "
        "sys.exit('torchvision' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu():
    on_gpu, on_cpu = (known_boxes(hyrs.load("nwpu-8", name).network) for name in ("cuda", "cpu"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=2)


def test_training_imports_without_the_apps_and_gis_packages():
    absent = [
        "streamlit",
        "rasterio",
        "folium",
        "plotly",
        "openvino",
        "pandas",
        "pyarrow",
        "sklearn",
        "pyproj",
        "shapely",
    ]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import hyrs.training.protocol"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_openvino_and_the_hub_client_have_no_telemetry(detector):
    known_boxes(hyrs.load("nwpu-8", "cpu").network)
    assert huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY
    assert sys.modules["openvino.tools.ovc.telemetry_utils"].tm.__name__.endswith("telemetry_stub")
