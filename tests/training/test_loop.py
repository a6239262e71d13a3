import pytest
import torch
from torch import nn

from hyrs.training import loop
from hyrs.training.recipes import PAPER


def train(checkpoint, die_at=None):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 1))
    steps = []

    def loss(rng):
        if len(steps) == die_at:
            raise KeyboardInterrupt
        steps.append(1)
        x = torch.from_numpy(rng.normal(size=(16, 3))).float()
        return (module(x)[:, 0] - x.sum(dim=1)).square().mean()

    loop.fit(module, loss, loop.Schedule(20, 0.01, 0.01, 1, warmup=2), 0, checkpoint)
    return module.state_dict(), len(steps)


def test_a_resumed_training_equals_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    unbroken, _ = train(tmp_path / "a")
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "b", die_at=7)
    resumed, steps = train(tmp_path / "b")
    assert steps == 13
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)


def test_a_damaged_checkpoint_starts_afresh(tmp_path):
    (tmp_path / "a").write_bytes(b"damaged")
    assert train(tmp_path / "a")[1] == 20


def test_the_paper_schedule_is_the_papers():
    schedule = PAPER.schedules(False, images=400).head
    assert schedule.steps == 30 * 400 / 8
    assert [schedule.rate(step) for step in (0, 33, 1499)] == pytest.approx([3e-7, 3e-5, 3e-5])
