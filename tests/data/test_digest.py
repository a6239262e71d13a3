import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image

from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.scene import ArrayScene
from hyrs.paths import file_digest
from tests.helpers import UTM, write_raster, write_sparse

PIXELS = np.random.default_rng(0).integers(1, 256, (150, 2100, 3), np.uint8)


def digest(path, bands=None):
    return open_scene(path, bands).pixel_digest


def test_the_digest_survives_overviews_recompression_and_a_choice_of_bands(tmp_path):
    path = write_raster(tmp_path / "a.tif", PIXELS, **UTM)
    before, bytes_before = digest(path), open_scene(path).fingerprint
    assert bytes_before == file_digest([path])
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4])
    assert open_scene(path).fingerprint != bytes_before
    assert digest(path, (3, 2, 1)) == before == ArrayScene(PIXELS).pixel_digest
    rasterio.shutil.copy(path, tmp_path / "b.tif", "COG", compress="deflate", blocksize=128)
    Image.fromarray(PIXELS).save(tmp_path / "c.png")
    assert digest(tmp_path / "b.tif") == digest(tmp_path / "c.png") == before


def test_stored_digests_stay_valid():
    ramp = np.arange(70 * 300 * 3).reshape(70, 300, 3).astype(np.uint8)
    assert ArrayScene(ramp).pixel_digest == "7bb012a7647bd0e23a7bad9fabbbd34d"


def test_one_changed_pixel_changes_it(tmp_path):
    other = PIXELS.copy()
    other[149, 2099, 2] ^= 1
    assert digest(write_raster(tmp_path / "a.tif", PIXELS)) != digest(
        write_raster(tmp_path / "a.tif", other)
    )


def test_a_jpeg_keeps_it_when_its_coding_is_optimised(tmp_path):
    for name, optimise in (("a.jpg", False), ("b.jpg", True)):
        Image.fromarray(PIXELS[:, :99]).save(tmp_path / name, optimize=optimise)
    assert open_scene(tmp_path / "a.jpg").fingerprint != open_scene(tmp_path / "b.jpg").fingerprint
    assert digest(tmp_path / "a.jpg") == digest(tmp_path / "b.jpg")


def test_a_sparse_file_has_that_of_a_full_one_and_is_decoded_once(tmp_path, monkeypatch):
    path = write_sparse(tmp_path / "a.tif", 4200, {(2050, 30): PIXELS[:, :99]}, nodata=7)
    full = np.full((4200, 4200, 3), 7, np.uint8)
    full[30:180, 2050:2149] = PIXELS[:, :99]
    expected = ArrayScene(full).pixel_digest
    assert digest(path) == expected
    monkeypatch.setattr("hyrs.data.imagery.raster.digest_pixels", pytest.fail)
    assert digest(path) == expected
