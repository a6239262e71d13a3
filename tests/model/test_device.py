import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

import hyrs
from hyrs.config.proposals import RandomConfig
from hyrs.data.imagery.scene import ArrayScene
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.layouts import read_split
from hyrs.data.labels.protocol import Protocol
from hyrs.model import device, scan
from hyrs.model.backbones import encoder
from hyrs.model.network import Network
from hyrs.model.predict import no_runs
from hyrs.paths import model_dir
from hyrs.training.loop import Schedule
from hyrs.training.protocol import Options, train_protocol
from hyrs.training.recipes import FAST, PAPER, Schedules
from hyrs.training.teach import teach
from tests.helpers import as_nwpu, assert_each_once, tanks, write_toy_set
from tests.model.simulated import DEVICE, Scripted, SimulatedDevice

SHORT = Schedule(2, 1e-3, 0, batch=1)


def with_gpus(monkeypatch, cuda, mps):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(device, "_fault", cache(device._fault.__wrapped__))


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    with_gpus(monkeypatch, cuda=False, mps=True)
    monkeypatch.setattr(encoder, "_encoder", cache(encoder._encoder.__wrapped__))
    monkeypatch.setenv("HYRS_CACHE", str(tmp_path / "cache"))
    with Scripted(), SimulatedDevice() as simulated:
        yield simulated


@pytest.fixture
def samples(tmp_path):
    data = write_toy_set(tmp_path / "data", as_nwpu, ["ship", "harbor", "vehicle"], train=1)
    return read_split(data, "train").samples


def test_the_simulated_device_refuses_what_a_gpu_does(gpu):
    there, here = torch.ones(2).to(DEVICE), torch.ones(2)
    assert (there[here > 0] * here.sum()).cpu().numpy().tolist() == [2, 2]
    for wrong in (lambda: there + here, lambda: here[there > 0], there.numpy, there.double):
        with pytest.raises((RuntimeError, TypeError)):
            wrong()


@pytest.mark.parametrize("model", ["aerial", "nwpu-10"])
def test_detecting_on_a_gpu(gpu, model):
    detector = hyrs.load(model)
    assert detector.device == "MPS, float32"
    assert_each_once(detector.detect(tanks()))
    assert gpu.operations > 500


def test_training_then_teaching_on_a_gpu(gpu, samples, tmp_path):
    schedules = Schedules(SHORT, SHORT)
    recipe = replace(FAST, views=FAST.views[:2], first=schedules, increment=schedules, crop=8)
    protocol, options = Protocol("toy", (("ship",), ("harbor",))), Options(recipe, ablations=True)
    *_, last = train_protocol(protocol, samples, tmp_path / "out", options, DEVICE)
    network = teach(last, samples, tmp_path / "taught", DEVICE, lambda progress: None, effort=0.02)
    assert (network.device, network.config.classes) == (DEVICE, ("ship", "harbor", "vehicle"))


def test_teaching_the_general_model_on_a_gpu(gpu, samples, tmp_path):
    more = Labels.of([((5, 5, 40, 40), "pool", 0), ((60, 5, 90, 40), "background", 0)])
    samples = [replace(sample, labels=sample.labels + more) for sample in samples]
    network = teach(model_dir("aerial"), samples, tmp_path / "m", DEVICE, lambda _: None, 0.02)
    assert (network.config.new_classes, network.rejections.rejected.device) == (("pool",), DEVICE)
    assert len(hyrs.load(tmp_path / "m").detect(tanks())) >= 9


def test_training_end_to_end_on_a_gpu(gpu, samples, tmp_path):
    recipe = replace(
        PAPER,
        backbone=replace(PAPER.backbone, taps=(1, 2), widths=(256, 512), channels=64),
        proposals=RandomConfig(count=20),
        head=replace(FAST.head, stages=2, channels=8, attention_heads=2),
        first=Schedules(SHORT),
        increment=Schedules(SHORT),
        epochs=0,
    )
    protocol = Protocol("toy", (("ship",), ("harbor",)))
    train_protocol(protocol, samples, tmp_path / "out", Options(recipe), DEVICE)
    assert len(hyrs.load(tmp_path / "out").detect(samples[0].path, hyrs.Thresholds().ranked()))


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(1, 1, "cuda"), (0, 1, "mps"), (0, 0, "cpu")]
)
def test_a_gpu_is_preferred_without_being_asked_for(monkeypatch, cuda, mps, expected):
    with_gpus(monkeypatch, cuda, mps)
    monkeypatch.setattr(device, "_fault", lambda kind: None)
    assert device.pick_device().type == expected


def test_a_gpu_with_no_kernels_is_passed_over_with_the_reason(monkeypatch):
    def ones(size, device):
        if device == "cuda":
            raise torch.AcceleratorError("CUDA error: no kernel image is available\nSearch for...")
        return torch.zeros(size)

    with_gpus(monkeypatch, cuda=True, mps=False)
    monkeypatch.setattr(torch, "ones", ones)
    assert (device.usable_devices(), device.pick_device().type) == (["cpu"], "cpu")
    assert device.device_summary().endswith("device: CUDA error: no kernel image is available.)")
    with pytest.raises(hyrs.HyrsError, match=r"no kernel image.*Choose from auto, cpu"):
        device.pick_device("cuda")


def test_threads_take_turns_on_mps(detector, monkeypatch):
    inside, most = [], []

    def predict(network, patch, variants, *_):
        inside.append(1)
        time.sleep(0.05)
        most.append(len(inside))
        inside.pop()
        return no_runs(network, variants, None)

    monkeypatch.setattr(Network, "device", DEVICE)
    monkeypatch.setattr(scan, "predict", predict)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: detector.runs(ArrayScene(np.eye(n)), cached=False), (20, 30, 40)))
    assert most == [1, 1, 1]


def test_running_out_of_memory_is_said_plainly(detector, monkeypatch):
    def predict(*_):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 9 GiB)")

    monkeypatch.setattr(scan, "predict", predict)
    with pytest.raises(hyrs.HyrsError, match="is out of memory"):
        detector.detect(tanks())
