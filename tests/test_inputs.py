"""The imagery that users really bring, through the API, the CLI and the app alike."""

import io
import json
import re
import subprocess
import sys
from contextlib import redirect_stderr

import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import ExifTags, Image
from rasterio import Affine, warp
from rasterio.crs import CRS
from rasterio.enums import ColorInterp

from hyrs import HyrsError, Thresholds
from hyrs.analysis.decide import decide
from hyrs.data.imagery.files import find_images, open_scene, parse_bands
from tests.app.driver import detect_in, opened, start
from tests.helpers import (
    TANKS,
    UTM,
    assert_each_once,
    boxes_of,
    known,
    make_run,
    novel,
    run_cli,
    square,
    tanks,
    write_raster,
    write_sparse,
    write_vrt,
)

LEFT = np.broadcast_to(np.arange(336) < 195, (308, 336))
BESIDE_THE_BORDER = TANKS[TANKS[:, 2] < 195]


@pytest.fixture(scope="module")
def app():
    return start(model="nwpu-8")


@pytest.fixture(params=["API", "CLI", "app"])
def find(request, detector, tmp_path_factory):
    """Detect in a file with nwpu-8, and raise the message if it is refused."""

    def api(path, scales="", bands=""):
        return detector.detect(path, None, list(map(float, scales.split())), parse_bands(bands))

    def cli(path, scales="", bands=""):
        out = tmp_path_factory.mktemp("out") / "found.csv"
        options = "--model", "nwpu-8", "--scale", scales, "--bands", bands
        with redirect_stderr(io.StringIO()) as said:
            if run_cli("detect", path, "--out", out, *options):
                raise HyrsError(said.getvalue())
        return pd.read_csv(out)

    def in_app(path, scales="", bands=""):
        app = detect_in(path, request.getfixturevalue("app"), scales=scales, bands=bands)
        assert not app.exception
        if app.error:
            raise HyrsError(app.error[0].value.replace("\\", ""))
        return opened(app).detections(verdicts=False).table

    return {"API": api, "CLI": cli, "app": in_app}[request.param]


def with_bands(path, order, tagged):
    stack = np.random.default_rng(0).integers(0, 255, (308, 336, 8), np.uint8)
    stack[..., order] = tanks()
    with rasterio.open(write_raster(path, stack, photometric="MINISBLACK", **UTM), "r+") as file:
        tags = dict(zip(order, [ColorInterp.red, ColorInterp.green, ColorInterp.blue], strict=True))
        if tagged:
            file.colorinterp = [tags.get(band, ColorInterp.undefined) for band in range(8)]
    return path


def with_palette(path):
    Image.fromarray(tanks()).quantize(256).save(path)
    return path


def with_infrared(path):
    infrared = np.random.default_rng(0).integers(0, 90, (308, 336), np.uint8)
    return write_raster(path, np.dstack([tanks(), infrared]), photometric="RGB", alpha="YES")


def on_its_side(path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(tanks())).save(path, exif=exif, quality=95)
    return path


def with_glint(path):
    stored = tanks().astype("u2") * 8
    stored[96:108, 96:108] = 65_535
    return write_raster(path, stored)


def with_untagged_fill(path):
    stored = tanks() / np.float32(700)
    stored[:10] = -9999
    return write_raster(path, stored)


def with_descriptions(path):
    with rasterio.open(write_raster(path, tanks()[..., [2, 1, 0, 0]], **UTM), "r+") as file:
        file.descriptions = "blue", "green", "red", "nir"
    return path


def of_a_local_file(path):
    return write_vrt(path, write_raster(path.with_name("a.tif"), tanks()).name, (336, 308))


SAME_SCENE = {
    "glint.tif": with_glint,
    "fill.tif": with_untagged_fill,
    "described.tif": with_descriptions,
    "local.vrt": of_a_local_file,
    "moon.tif": lambda path: write_raster(path, tanks(), **UTM | {"crs": "IAU_2015:30110"}),
    "picture.webp": lambda path: write_raster(path, tanks(), lossless=True),
    "11 bits.tif": lambda path: write_raster(path, tanks().astype("u2") * 8),
    "reflectance.tif": lambda path: write_raster(path, tanks().astype("f4") / 700),
    "infrared.tif": with_infrared,
    "grey.png": lambda path: write_raster(path, tanks()[..., 1]),
    "palette.png": with_palette,
    "eight bands.tif": lambda path: with_bands(path, [4, 2, 1], tagged=True),
    "exif.jpg": on_its_side,
    "cog.tif": lambda path: write_raster(path, tanks(), driver="COG", **UTM),
    "2000.jp2": lambda path: write_raster(path, tanks(), quality=100),
    "é 船 <b>.TIF": lambda path: write_raster(path, tanks(), driver="GTiff"),
}


@pytest.mark.parametrize("name", SAME_SCENE)
def test_every_encoding_gives_the_same_objects(find, tmp_path, name):
    assert_each_once(find(SAME_SCENE[name](tmp_path / name)))


def test_untagged_bands_are_asked_for(find, tmp_path):
    path = with_bands(tmp_path / "a.tif", [4, 2, 1], tagged=False)
    with pytest.raises(HyrsError, match="--bands"):
        find(path)
    assert_each_once(find(path, bands="5,3,2"))


@pytest.mark.parametrize("kind", ["alpha", "mask", "nodata"])
def test_nothing_is_found_on_empty_pixels_and_what_is_beside_them_is(find, tmp_path, kind):
    path = tmp_path / "a.tif"
    if kind == "alpha":
        path = write_raster(tmp_path / "a.png", np.dstack([tanks(), LEFT * np.uint8(255)]))
    elif kind == "nodata":
        write_raster(path, tanks() * LEFT[..., None], nodata=0)
    else:
        with rasterio.open(write_raster(path, tanks(), **UTM), "r+") as file:
            file.write_mask(LEFT)
    found = find(path)
    assert_each_once(found, BESIDE_THE_BORDER)
    assert ((found["x1"] + found["x2"]) / 2).max() < 195


@pytest.mark.parametrize(("metres", "zoom", "scale"), [(0.1, 5, 0.2), (5, 0.25, 2)])
def test_fine_and_coarse_pixels_are_rescaled(find, tmp_path, metres, zoom, scale):
    size = round(200 * zoom), round(110 * zoom)
    pixels = np.array(Image.fromarray(tanks()[:110, :200]).resize(size))
    transform = Affine(metres, 0, 500_000, 0, -metres, 4e6)
    path = write_raster(tmp_path / "a.tif", pixels, crs=UTM["crs"], transform=transform)
    # At 13 px a drawn tank is an object, but hardly a tank.
    tank = find(path).nlargest(2, "score").assign(label="storage tank")
    assert_each_once(tank, TANKS[:2] * zoom)
    assert scale in set(tank["scale"])
    assert tank["width_m"].tolist() == pytest.approx([52 * zoom * metres] * 2, rel=0.25)
    assert set(find(path, scales=f"{scale * 1.5}")["scale"]) == {round(scale * 1.5, 2)}


def test_pixels_that_are_not_square_are_made_so(find, tmp_path):
    squashed = np.array(Image.fromarray(tanks()).resize((336, 154)))
    transform = Affine(1e-5, 0, 10, 0, -1e-5, 60)
    path = write_raster(tmp_path / "a.tif", squashed, crs="EPSG:4326", transform=transform)
    assert_each_once(find(path), TANKS * (1, 0.5, 1, 0.5))


def test_objects_in_the_corners_and_across_a_seam_are_found_once(find, tmp_path):
    assert_each_once(
        find(write_raster(tmp_path / "a.png", tanks()[24:276, 23:275])), TANKS - (23, 24, 23, 24)
    )
    seam = 6 * 336
    path = write_sparse(tmp_path / "b.tif", 12 * 336, {(seam - 150, seam - 151): tanks()})
    assert_each_once(find(path), TANKS + (seam - 150, seam - 151) * 2)


def test_a_small_box_inside_a_large_one_is_kept():
    inner, outer = square(45, 45, 10), square(0, 0, 100)
    for pair in ([known(outer, 0.9), known(inner, 0.8)], [known(outer, 0.9), novel(inner, 0.8)]):
        assert decide(make_run((pair, None)), Thresholds()).detected.all()


def test_a_crowd_is_not_capped(find, tmp_path):
    nine = np.array(Image.fromarray(tanks()[20:290, 15:285]).resize((112, 112)))
    assert len(boxes_of(find(write_raster(tmp_path / "a.png", np.tile(nine, (8, 8, 1)))))) > 531


@pytest.mark.parametrize("pixels", [tanks()[:8, :8], tanks()[:1, :1], np.full((99, 99), 90, "u1")])
def test_tiny_and_flat_images_have_no_detections(find, tmp_path, pixels):
    assert find(write_raster(tmp_path / "a.png", pixels)).empty


def test_a_huge_sparse_scene_is_read_where_it_has_pixels(find, tmp_path):
    path = write_sparse(tmp_path / "a.tif", 50_000, {(41_000, 33_000): tanks()})
    assert_each_once(find(path), TANKS + (41_000, 33_000) * 2)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_sparse_square_a_wide_strip_and_a_huge_png_fit_in_2_gb(tmp_path, detector):
    write_sparse(tmp_path / "sparse.tif", 50_000, {(41_000, 33_000): tanks()})
    for name, shape in (("striped.tif", (700, 60_000)), ("huge.png", (14_000, 14_000))):
        pixels = np.zeros(shape, np.uint8)
        pixels[-400:-92, -500:-164] = tanks()[..., 1]
        options = {"zlevel": 1} if name.endswith("png") else {"compress": "deflate"}
        write_raster(tmp_path / name, pixels, nodata=0, **options)
    code = (
        "import atexit, hyrs.cli\n"
        "atexit.register(lambda: print(open('/proc/self/status').read()))\n"
        "hyrs.cli.main()"
    )
    command = [sys.executable, "-c", code, "detect", tmp_path, "--out", tmp_path / "out.csv"]
    command += ["--model", "nwpu-8"]
    status = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 < 2e9
    assert len(boxes_of(pd.read_csv(tmp_path / "out.csv"))) == 27


def truncated(path):
    write_raster(path, tanks())
    path.write_bytes(path.read_bytes()[:40_000])


def million_a_side(path):
    write_sparse(path, 10**6, {}, blockxsize=4096, blockysize=4096)


def virtual(path):
    write_vrt(path, write_raster(path.with_name("b.tif"), tanks()).name)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: path.touch(), "not a readable"),
        (lambda path: path.write_text("words"), "not a readable"),
        (truncated, "truncated"),
        (million_a_side, "over the limit"),
        (virtual, "not a readable"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(find, tmp_path, write, cause):
    write(tmp_path / "a.tif")
    with pytest.raises(HyrsError, match=rf"a\.tif: it is .*{cause}"):
        find(tmp_path / "a.tif")


def test_one_name_in_two_folders_stays_two_images(tmp_path):
    for folder, rows in (("a", 308), ("b", 110)):
        (tmp_path / folder).mkdir()
        write_raster(tmp_path / folder / "船.png", tanks()[:rows])
    assert run_cli("detect", tmp_path, "--out", tmp_path / "out.csv", "--model", "nwpu-8") == 0
    table = pd.read_csv(tmp_path / "out.csv").query("label == 'storage tank'")
    assert table.groupby("image").size().tolist() == [9, 3]
    images = opened(detect_in(tmp_path)).detections().images
    assert [image.name for image in images] == ["a/船.png", "b/船.png"]


def with_world_file(path, transform, crs):
    Image.fromarray(tanks()).save(path, quality=95)
    a, b, c, d, e, f = (transform @ Affine.translation(0.5, 0.5))[:6]
    path.with_suffix(f".{path.suffix[1]}gw").write_text("\r\n".join(map(str, (a, d, b, e, c, f))))
    if crs:
        path.with_suffix(".prj").write_text(CRS.from_string(crs).to_wkt(version="WKT1_ESRI"))
    return path


@pytest.mark.parametrize(
    ("name", "crs", "transform"),
    [
        ("turned.tif", "EPSG:32633", UTM["transform"] @ Affine.rotation(30)),
        ("south-up.tif", "EPSG:32633", Affine(0.5, 0, 500_000, 0, 0.5, 4e6)),
        ("degrees.tif", "EPSG:4326", Affine(5e-6, 0, -70, 0, -5e-6, -10)),
        ("mercator.tif", "EPSG:3857", Affine(0.6, 0, 1e6, 0, -0.6, 4e6)),
        ("world.png", "EPSG:32633", UTM["transform"] @ Affine.rotation(30)),
        ("world.jpg", "EPSG:32633", UTM["transform"]),
    ],
)
def test_all_four_corners_land_right(tmp_path, name, crs, transform):
    if name.startswith("world"):
        path = with_world_file(tmp_path / name, transform, crs)
    else:
        path = write_raster(tmp_path / name, tanks(), crs=crs, transform=transform)
    assert run_cli("detect", path, "--out", tmp_path / "out.geojson", "--model", "nwpu-8") == 0
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert len(features) >= 9
    for feature in features:
        box = feature["properties"]
        corners = [transform @ (box[x], box[y]) for x in ("x1", "x2") for y in ("y1", "y2")]
        expected = sorted(
            zip(*warp.transform(crs, "EPSG:4326", *np.transpose(corners)), strict=True)
        )
        ring = np.array(feature["geometry"]["coordinates"][0][:4])
        assert np.abs(ring[:, None] - expected).sum(axis=2).min(axis=0).max() < 1e-7


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg"])
def test_a_world_file_with_no_crs_gets_no_position(tmp_path, capsys, suffix):
    path = with_world_file(tmp_path / "a.png", UTM["transform"], None)
    assert run_cli("detect", path, "--out", tmp_path / f"out{suffix}") == 1
    assert "no georeferencing" in capsys.readouterr().err


def test_the_real_rasters_and_naip_open_with_their_masks(real_folder):
    paths = find_images([real_folder("rasters"), real_folder("naip")])
    scenes = {path.name: open_scene(path) for path in paths}
    assert all(scene.georeference for scene in scenes.values())
    masked = {name for name, scene in scenes.items() if scene.read().valid is not None}
    assert masked == {"cog_rgb_mask.tif", "cog_rgba.tif"}
