"""Formats, bands, masks and folders, as far as the pixels: no model runs here."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image
from rasterio.enums import ColorInterp
from rasterio.vrt import WarpedVRT

from hyrs.data.imagery.files import SUFFIXES, open_scene, release, survey_images
from hyrs.data.imagery.folders import PICTURE_MARK
from hyrs.errors import HyrsError
from tests.helpers import UTM, write_raster, write_vrt

RGB = np.random.default_rng(0).integers(1, 255, (40, 60, 3), np.uint8)
LEFT = np.broadcast_to(np.arange(60) < 30, (40, 60))
TOP = np.broadcast_to(np.arange(40)[:, None] < 20, (40, 60))


def stacked(path, bands, alpha=(), descriptions=None, **profile):
    with rasterio.open(write_raster(path, np.dstack(bands), **UTM, **profile), "r+") as file:
        if alpha:
            file.colorinterp = [
                ColorInterp.alpha if band in alpha else tag
                for band, tag in enumerate(file.colorinterp, start=1)
            ]
        if descriptions:
            file.descriptions = descriptions
    return open_scene(path)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("count", [4, 5, 6])
def test_alpha_masks_in_any_band_and_type(tmp_path, dtype, count):
    bands = [RGB, RGB[..., : count - 4], LEFT * (1 if dtype == "f4" else 255)]
    bands = [band.astype(dtype) for band in bands]
    scene = stacked(tmp_path / "a.tif", bands, [count], photometric="RGB")
    assert np.array_equal(scene.read().valid, LEFT)


@pytest.mark.filterwarnings("error::rasterio.errors.NodataShadowWarning")
def test_alpha_nodata_and_a_mask_all_count(tmp_path):
    path, bands = tmp_path / "a.tif", [RGB * TOP[..., None], LEFT * np.uint8(255)]
    assert np.array_equal(stacked(path, bands, [4], nodata=0).read().valid, LEFT & TOP)
    with rasterio.open(path, "r+") as file:
        file.write_mask(mask := RGB[..., 0] > 99)
    assert np.array_equal(open_scene(path).read().valid, LEFT & TOP & mask)


def test_of_two_bands_tagged_as_alpha_only_the_true_one_masks(tmp_path):
    bands = [RGB, RGB[..., 0] // 9, LEFT * np.uint8(255)]
    assert np.array_equal(stacked(tmp_path / "a.tif", bands, [4, 5]).read().valid, LEFT)


@pytest.mark.parametrize(
    ("names", "order"),
    [
        (["blue", "green", "red", "nir"], [2, 1, 0]),
        (["B", "G", "R"], [2, 1, 0]),
        (["Coastal Blue", "Blue", "Green_i", "Green", "Red Edge", "Red", "NIR"], [5, 3, 1]),
        (["near infra-red", "Red (665 nm)", "band_green", "BLUE"], [1, 2, 3]),
        (["B02", "B03", "B04", "B08", "B11"], [2, 1, 0]),
        (["b1", "b2", "b3", "b4"], [0, 1, 2]),
    ],
)
def test_bands_are_found_by_their_descriptions(tmp_path, names, order):
    bands = np.full((40, 60, len(names)), 255, np.uint8)
    bands[..., order] = RGB
    assert np.array_equal(stacked(tmp_path / "a.tif", [bands], (), names).pixels, RGB)


@pytest.mark.parametrize("name", ["a.webp", "a.bmp", "a.ppm", "a.gif"])
def test_more_picture_formats(tmp_path, name):
    Image.fromarray(RGB).save(tmp_path / name, lossless=True)
    expected = Image.open(tmp_path / name).convert("RGB")
    assert np.array_equal(open_scene(tmp_path / name).pixels, expected)


@pytest.mark.parametrize("name", ["a.img", "a.gpkg", "a.bil", "a.ntf"])
def test_more_gis_formats(tmp_path, name):
    source = write_raster(tmp_path / "source.tif", RGB, **UTM)
    options = {"a.gpkg": {"tile_format": "PNG"}, "a.ntf": {"icords": "N"}}.get(name, {})
    driver = {"img": "HFA", "gpkg": "GPKG", "bil": "ENVI", "ntf": "NITF"}[name[2:]]
    rasterio.shutil.copy(source, tmp_path / name, driver, **options)
    scene = open_scene(tmp_path / name)
    assert np.array_equal(scene.pixels, RGB)
    assert scene.fingerprint != open_scene(source).fingerprint
    corner = scene.georeference.to_world(np.zeros((1, 2)))[0]
    assert corner == pytest.approx([15, 36.1447], abs=1e-4)


def test_a_vrt_of_local_files_is_read_and_follows_its_sources(tmp_path):
    (tmp_path / "tiles").mkdir()
    source = write_raster(tmp_path / "tiles/a.tif", RGB)
    write_vrt(tmp_path / "tiles/inner.vrt", "a.tif")
    outer = write_vrt(tmp_path / "outer.vrt", "tiles/inner.vrt")
    scene = open_scene(outer)
    assert np.array_equal(scene.pixels, RGB)
    assert scene.pixel_digest == open_scene(source).pixel_digest
    before = scene.fingerprint, scene.pixel_digest
    scene.close()
    write_raster(source, RGB[::-1])
    assert not {open_scene(outer).fingerprint, open_scene(outer).pixel_digest} & set(before)
    source.unlink()
    with pytest.raises(HyrsError, match=r"source .*a\.tif is missing"):
        open_scene(outer)


def test_a_warped_vrt_is_read(tmp_path):
    source = write_raster(tmp_path / "a.tif", RGB, **UTM)
    with rasterio.open(source) as file, WarpedVRT(file, crs="EPSG:3857") as warped:
        rasterio.shutil.copy(warped, tmp_path / "a.vrt", "VRT")
    scene = open_scene(tmp_path / "a.vrt")
    assert scene.pixels.mean() == pytest.approx(RGB.mean(), rel=0.1)
    assert scene.georeference.resolution == pytest.approx((0.5, 0.5), 0.02)


@pytest.mark.parametrize(
    ("source", "extra", "cause"),
    [
        ("/vsicurl/https://imagery.invalid/a.tif", "", "URLs are not supported"),
        ("https://imagery.invalid/a.tif", "", "URLs are not supported"),
        ("a.tif", "<PixelFunctionLanguage>Python</PixelFunctionLanguage>", "runs code"),
        ("disguised.tif", "", "not a readable"),
    ],
)
def test_a_vrt_that_names_a_url_or_code_is_refused_before_gdal_sees_it(
    tmp_path, monkeypatch, source, extra, cause
):
    def checked(path, driver):
        assert "VRT" not in driver
        return reader(path, driver=driver)

    write_raster(tmp_path / "a.tif", RGB)
    write_vrt(tmp_path / "disguised.tif", "a.tif")
    write_vrt(tmp_path / "inner.vrt", source, extra=extra)
    reader = rasterio.DatasetReader
    monkeypatch.setattr(rasterio, "DatasetReader", checked)
    with pytest.raises(HyrsError, match=cause):
        open_scene(write_vrt(tmp_path / "outer.vrt", "inner.vrt"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_suffix_that_an_upload_may_have_reads_another_file(tmp_path, suffix):
    write_raster(tmp_path / "other.tif", RGB)
    with pytest.raises(HyrsError, match="not a readable"):
        open_scene(write_vrt(tmp_path / f"upload{suffix}", "other.tif"))


def test_a_scene_holds_its_file_only_until_it_is_released(tmp_path):
    scene = open_scene(write_raster(tmp_path / "a.png", RGB))
    assert scene._file is None
    assert np.array_equal(scene.pixels, RGB)
    file = scene._file
    release(tmp_path / "elsewhere")
    assert not file.closed
    release(tmp_path)
    assert file.closed
    assert np.array_equal(scene.pixels, RGB)


def test_a_folder_is_searched_and_the_rest_is_counted(tmp_path):
    root, elsewhere = tmp_path / "root", tmp_path / "elsewhere"
    for name in ("a.webp", "b.BMP", "z/c.tif", "z/c.tfw", "z/c.tif.aux.xml", ".copies/a.webp"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    for name in ("d.heic", "e.heic", "all.vrt", ".DS_Store", ".f.png"):
        (root / name).touch()
    elsewhere.mkdir()
    (elsewhere / "g.png").touch()
    links = {"linked": elsewhere, "also z": root / "z", "up": tmp_path, "gone.tif": "nowhere"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    Image.fromarray(RGB).save(root / "found.jpg", comment=PICTURE_MARK)

    found = survey_images([root])
    assert found.images == [root / n for n in ("a.webp", "b.BMP", "linked/g.png", "z/c.tif")]
    assert set(found.left_out.removeprefix("Left out: ").removesuffix(".").split(", ")) == {
        "2 .heic files",
        "2 second paths to the same places",
        "1 .vrt file",
        "1 hidden folder",
        "1 hidden image",
        "1 link or folder that cannot be opened",
        "1 picture that HyRS drew",
    }
    assert survey_images([root / ".copies", root / "found.jpg"]).left_out == ""
