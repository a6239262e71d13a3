"""The ground keeps its contrast under clouds, glint and fill values; bright objects keep theirs."""

import numpy as np
import pytest
from PIL import Image

from hyrs.analysis.detections import CORNERS
from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.scene import ArrayScene
from hyrs.geometry.overlap import share_inside
from tests.helpers import tanks, write_raster

# The shape, its share of the scene or its width in pixels, and its value. The ground reaches 2,040.
SPOILAGE = [
    ("flat", 12, 10_000),
    ("flat", 12, 65_535),
    ("flat", 12, 4_500),
    ("flat", 0.4, 10_000),
    ("noisy", 12, 10_000),
    ("noisy", 0.25, 10_000),
    ("soft", 0.01, 10_000),
    ("soft", 0.08, 10_000),
    ("glints", 6, 40_000),
]


def spoiled(pixels, shape, size, value, seed=0, centre=None):
    """As 11 bits in uint16, and which pixels are untouched."""
    rng, sides = np.random.default_rng(seed), pixels.shape[:2]
    radius = np.sqrt(size * np.prod(sides) / np.pi) if size < 1 else size / 2
    centres = rng.uniform(0.1, 0.9, (8 if shape == "glints" else 1, 2)) * sides
    grid = np.dstack(np.indices(sides))
    away = np.min([np.linalg.norm(grid - c, axis=-1) for c in centre or centres], axis=0) / radius
    cover = {"soft": (1.5 - away).clip(0, 1), "glints": np.exp(-(away**2))}.get(shape, away < 1)
    cloud = value * rng.normal(1, {"noisy": 0.05, "soft": 0.003}.get(shape, 0), sides)
    mixed = pixels * 8.0 * (1.0 - cover[..., None]) + (cloud * cover)[..., None]
    return mixed.clip(0, 65_535).round().astype(np.uint16), cover < 1e-4


def assert_contrast_is_kept(pixels, spoilage, seed):
    clean = ArrayScene(pixels.astype("u2") * 8).pixels
    stored, untouched = spoiled(pixels, *spoilage, seed)
    kept = ArrayScene(stored).pixels[untouched].std() / clean[untouched].std()
    assert (0.6 if spoilage[0] == "soft" else 0.85) < kept < 1.35


@pytest.mark.parametrize("spoilage", SPOILAGE, ids=str)
def test_the_ground_keeps_its_contrast(spoilage):
    for seed in range(2):
        assert_contrast_is_kept(tanks(), spoilage, seed)


@pytest.mark.parametrize("spoilage", SPOILAGE, ids=str)
def test_real_ground_keeps_its_contrast(real_folder, spoilage):
    for seed, path in enumerate(sorted(real_folder("naip").glob("*.tif"))):
        assert_contrast_is_kept(open_scene(path).pixels, spoilage, seed)


@pytest.mark.parametrize("rows", [10, 200])
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        *[("f4", value) for value in (-9999, -3.4028235e38, 1e20, -1, -5000.5)],
        *[("f8", -1.797e308), ("i2", -32768), ("i2", 32767), ("u2", 65535), ("u2", 0)],
    ],
)
def test_untagged_fill_values_are_empty_pixels(tmp_path, dtype, fill, rows):
    stored = (tanks() / 700 if dtype[0] == "f" else tanks() * 8.0 + 300).astype(dtype)
    expected = ArrayScene(stored[rows:]).pixels
    stored[:rows] = fill
    patch = open_scene(write_raster(tmp_path / "a.tif", stored)).read()
    assert not patch.valid[:rows].any()
    assert patch.valid[rows:].all()
    assert np.abs(patch.pixels[rows:].astype(int) - expected).mean() < 3


@pytest.mark.parametrize("ground", ["drawn", "real"])
def test_a_large_scene_is_judged_as_a_small_one_is(request, ground):
    tiles = [tanks()[:256, :256]]
    if ground == "real":
        paths = sorted(request.getfixturevalue("real_folder")("naip").glob("*.tif"))
        tiles = [open_scene(path).pixels for path in paths]
    rows = [np.hstack([tiles[(6 * y + x) % len(tiles)] for x in range(6)]) for y in range(6)]
    stored = np.vstack(rows).astype("u2") * 8
    clean = ArrayScene(stored).read((0, 0, 256, 256)).pixels
    stored[500:1000, 500:1200] = np.random.default_rng(0).normal(10_000, 200, (500, 700, 1))
    stored[1200:1212, 300:312] = 65_535
    assert np.abs(ArrayScene(stored).read((0, 0, 256, 256)).pixels - clean.astype(int)).mean() < 8


def ships_at_sea(sea):
    """Five ships, whose decks have a pattern from 900 to 2,000."""
    deck = np.random.default_rng(1).uniform(900, 2000, (10, 40, 1))
    on_deck = np.zeros(sea.shape[:2], bool)
    for y, x in ((20, 30), (60, 200), (130, 90), (200, 150), (220, 20)):
        sea[y : y + 10, x : x + 40], on_deck[y : y + 10, x : x + 40] = deck, True
    return sea.astype(np.uint16), on_deck


@pytest.mark.parametrize("kind", ["calm", "calm under a cloud", "radar"])
def test_bright_ships_keep_their_detail_and_the_sea_stays_dark(kind):
    rng = np.random.default_rng(0)
    sea = rng.normal((150, 200, 220), 8, (256, 256, 3))
    stored, on_deck = ships_at_sea(rng.rayleigh(90, (256, 256, 1)) if kind == "radar" else sea)
    if "cloud" in kind:
        stored[90:120, 10:40] = 20_000
    patch = ArrayScene(stored).read()
    assert np.mean(patch.pixels[on_deck] == 255) < 0.15
    assert patch.pixels[on_deck].std() > 30
    assert np.median(patch.pixels) < 20
    assert patch.valid is None or patch.valid[on_deck].all()


def beside_dark_water(pixels, share):
    stored, shore = pixels.astype("u2") * 8, round(share * pixels.shape[1])
    water = np.random.default_rng(0).normal(25, 10, stored[:, :shore].shape)
    stored[:, :shore] = (water + np.linspace(0, 30, shore)[:, None]).clip(0)
    land = ArrayScene(stored).pixels[:, shore:]
    assert np.mean(land == 255) < 0.03
    assert land.max() > 200


@pytest.mark.parametrize("share", [0.3, 0.6, 0.85])
def test_land_beside_dark_water_is_no_cloud(share):
    beside_dark_water(tanks(), share)


@pytest.mark.parametrize("share", [0.3, 0.6, 0.85])
def test_real_land_beside_dark_water_is_no_cloud(real_folder, share):
    for path in real_folder("naip").glob("*.tif"):
        beside_dark_water(open_scene(path).pixels, share)


def test_a_roof_that_saturates_the_sensor_is_white_and_not_empty():
    stored = tanks().astype("f4") * 3
    stored[10:30, 10:50] = 3000
    blurred = [np.asarray(Image.fromarray(band).resize((500, 460))) for band in stored.T.copy()]
    patch = ArrayScene(np.array(blurred).T.clip(0, 2047).astype("u2")).read()
    assert patch.valid is None
    assert (patch.pixels[25:40, 25:60] == 255).all()


def test_decibels_masks_and_tiny_scenes_are_stretched_too():
    decibels = ArrayScene(tanks()[..., 1] / np.float32(10) - 30).read()
    assert decibels.valid is None
    assert np.abs(decibels.pixels - ArrayScene(tanks()[..., 1] * 8.0).pixels.astype(int)).max() <= 3
    mask = (tanks()[..., 1] > 150).astype("u2")
    assert np.array_equal(ArrayScene(mask).pixels[..., 0], mask * 255)
    assert ArrayScene(np.array([[5, 9]], "i2")).pixels[0, :, 0].tolist() == [0, 255]
    assert not ArrayScene(np.full((30, 30), -9999.0)).read().valid.any()


@pytest.mark.parametrize("spoilage", [*SPOILAGE[:2], SPOILAGE[4], SPOILAGE[2], "fill"], ids=str)
def test_the_real_diamonds_are_found_and_nothing_is_invented(real_folder, detector, spoilage):
    pixels = open_scene(real_folder("naip") / "riverside_2020_37.tif").pixels
    if spoilage == "fill":
        stored = pixels / np.float32(700)
        stored[:10] = -9999
    else:
        stored = spoiled(pixels, *spoilage, centre=[(20, 20)])[0]
    clean, found = detector.detect(pixels.astype("u2") * 8), detector.detect(stored)
    assert found["label"].tolist().count("baseball diamond") == 2
    assert set(found["label"]) <= set(clean["label"])
    spoilt = [0, 0, 256, 10] if spoilage == "fill" else [8, 8, 32, 32]
    assert not (share_inside(found[CORNERS].to_numpy(), np.array(spoilt)) > 0.25).any()
