"""`hyrs train --config`, `--print-config` and `--seeds`."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import hyrs
from hyrs.config import WEIGHTS, read_config
from hyrs.config.backbones import BACKBONES
from hyrs.data.imagery.scene import ArrayScene
from hyrs.data.labels.layouts import read_split
from hyrs.data.labels.protocol import Protocol
from hyrs.evaluation import run_on
from hyrs.model.backbones import build_backbone
from hyrs.paths import METRICS, home_dir, model_dir, model_files
from hyrs.training.protocol import Options, train_protocol
from hyrs.training.recipes import FAST, RECIPES
from hyrs.training.recipes.files import read_recipe, recipe_of, to_toml
from tests.helpers import as_dota, as_nwpu, run_cli, write_toy_set

QUICK = "crop = 8\nself_trainings = 0\nviews = [{}]\n"
TINY = replace(FAST, crop=8, self_trainings=0, views=FAST.views[:1])
CPU = torch.device("cpu")


@pytest.fixture
def data(tmp_path):
    return write_toy_set(tmp_path / "data", as_nwpu, ["ship", "harbor"], train=1, val=1)


def written(folder, text):
    (path := folder / "settings.toml").write_text(text)
    return path


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_a_recipe_survives_its_file(tmp_path, recipe):
    assert read_recipe(written(tmp_path, to_toml(recipe))) == recipe


@pytest.mark.parametrize("model", ["nwpu-8", "nwpu-10"])
def test_the_shipped_models_are_of_the_fast_recipe(model):
    assert recipe_of(read_config(model_dir(model))) == FAST


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[losses]\nlambda_hull = 1", "no setting losses.lambda_hull"),
        ("[first.head]\nstep = 1", "no setting first.head.step"),
        ("[proposals]\ncount = 1", "no setting proposals.dense.count"),
        ("views = [{zoom = 2}]", "no setting views.0.zoom"),
        ("seed = 3", "no setting seed"),
        ("[head]\nwidth = 0", "head.width: Input should be greater"),
        ("[losses]\nbeta = nan", "losses.beta"),
        ('backbone = "vgg"', "no backbone vgg. Choose from dinov2-small"),
        ('backbone = "resnet50-pyramid"', "give it a frozen backbone"),
        ('recipe = "paper"\nproposals.kind = "dense"', "give it random proposals"),
        ("recipe = [1]", "no recipe"),
        ("[head", "settings.toml"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, data, capsys, text, message):
    options = "--data", data, "--out", tmp_path / "out", "--config", written(tmp_path, text)
    assert run_cli("train", *options) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_backbone_that_is_described_wrongly_says_what_it_needs():
    backbone = build_backbone(replace(BACKBONES["resnet18"], taps=(1, 3)))
    with pytest.raises(hyrs.HyrsError, match=r"needs widths = \(64, 256\)"):
        backbone(np.zeros((32, 32, 3), np.uint8), False)


@pytest.mark.parametrize("command", ["train", "teach"])
def test_a_seed_of_70_bits_is_refused(tmp_path, capsys, command):
    assert run_cli(command, "--data", tmp_path, "--out", tmp_path / "m", "--seed", 2**70) == 2
    assert "4294967295" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "channels"), [("resnet18", 482), ("dinov2-base", 2451)])
def test_another_backbone_trains_detects_and_is_taught(tmp_path, data, detector, name, channels):
    settings = written(tmp_path, f'{QUICK}backbone = "{name}"\n[proposals]\nmin_objectness = 0')
    options = "--data", data, "--device", "cpu", "--out"
    assert run_cli("train", "--config", settings, "--steps", 3, *options, tmp_path / "m") == 0
    model, samples = hyrs.load(tmp_path / "m", "cpu"), read_split(data, "val").samples
    assert model.network.backbone.channels == channels
    alone = model.runs(ArrayScene(samples[0].open().pixels))["full"]
    _, beside = run_on([detector.network, model.network], samples)
    assert len(alone) > 0
    assert np.array_equal(alone.embedding, beside["full"].embedding)

    more = write_toy_set(tmp_path / "more", as_nwpu, ["bridge"], train=1, val=1)
    options = "--model", tmp_path / "m", "--data", more, "--effort", 0.02
    assert run_cli("teach", *options, "--out", tmp_path / "taught") == 0
    assert hyrs.load(tmp_path / "taught").classes == ("harbor", "ship", "bridge")


def test_a_models_printed_settings_train_the_same_model(tmp_path, data, capsys):
    text = f'{QUICK}[proposals]\nkind = "random"\n[head]\nembedding = 8\n[losses]\nlambda_hul = 5'
    train = "train", "--data", data, "--device", "cpu", "--config"
    assert run_cli(*train, written(tmp_path, text), "--steps", 2, "--out", tmp_path / "a") == 0
    config = read_config(tmp_path / "a")
    assert (config.proposals.kind, config.head.embedding) == ("random", 8)
    assert config.losses == replace(FAST.losses, lambda_hul=5)
    capsys.readouterr()
    assert run_cli("train", "--print-config", tmp_path / "a") == 0
    assert run_cli(*train, written(tmp_path, capsys.readouterr().out), "--out", tmp_path / "b") == 0
    assert read_config(tmp_path / "b") == config
    assert (tmp_path / "a" / WEIGHTS).read_bytes() == (tmp_path / "b" / WEIGHTS).read_bytes()


def test_each_seed_gets_a_folder_and_the_table_their_spread(tmp_path, data, own_home, capsys):
    out, settings = home_dir() / "models/mine", written(tmp_path, QUICK)
    train = "train", "--data", data, "--config", settings, "--steps", 2, "--out", out
    assert run_cli(*train, "--seed", 9, "--seeds", 2) == 0
    assert "±" in capsys.readouterr().out
    found = {name: path for name, path in model_files(METRICS).items() if "mine" in name}
    seeds = {name: json.loads(path.read_text())["seed"] for name, path in found.items()}
    assert seeds == {"mine/seed-9": 9, "mine/seed-10": 10}
    assert len({(path.parent / WEIGHTS).read_bytes() for path in found.values()}) == 2
    assert model_dir(out) == out / "seed-9"
    assert run_cli(*train) == 1


def test_other_images_of_the_same_size_are_not_the_same_data(tmp_path):
    def train():
        samples = read_split(data, "train").samples
        train_protocol(protocol, samples, tmp_path / "m", Options(TINY, steps=1), CPU)

    data = write_toy_set(tmp_path / "data", as_dota, ["ship"], train=1, val=1)
    protocol, (path,) = Protocol("toy", (("ship",),)), data.glob("train/images/*")
    picture = Image.open(path).copy()
    picture.save(path, compress_level=0)
    train(), train()
    size = path.stat().st_size
    picture.rotate(180).save(path, compress_level=0)
    assert path.stat().st_size == size
    with pytest.raises(hyrs.HyrsError, match="other data or settings"):
        train()


@pytest.mark.parametrize("outs", ["ab", "aa"])
def test_two_trainings_at_once_both_finish(tmp_path, data, outs):
    samples, protocol = read_split(data, "train").samples, Protocol("toy", (("ship",),))

    def train(name):
        return train_protocol(protocol, samples, tmp_path / name, Options(TINY, steps=2), CPU)

    with ThreadPoolExecutor(2) as pool:
        for (folder,) in pool.map(train, outs):
            assert hyrs.load(folder).classes == ("ship",)
