import numpy as np
import pytest
import rasterio
from PIL import ExifTags, Image
from rasterio import warp
from rasterio.enums import ColorInterp

from hyrs.data.imagery.files import find_images, open_scene
from hyrs.data.imagery.geo import box_rings, to_web_mercator
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.scene import ArrayScene
from hyrs.errors import HyrsError
from tests.helpers import UTM, write_raster

RGB = np.random.default_rng(0).integers(1, 256, (40, 60, 3), np.uint8)
LEFT = np.broadcast_to(np.arange(60) < 30, (40, 60))


def read_scene(path):
    return open_scene(path).read()


@pytest.mark.parametrize("pixels", [RGB.astype("u2") * 8, RGB.astype("f4") / 900])
def test_bit_depth_does_not_matter(tmp_path, pixels):
    scene = read_scene(write_raster(tmp_path / "a.tif", pixels))
    assert np.abs(scene.pixels.astype(int) - RGB).max() <= 2


def test_near_infrared_tagged_as_alpha_masks_nothing(tmp_path):
    infrared = np.random.default_rng(1).integers(0, 200, (40, 60), np.uint8)
    path = write_raster(
        tmp_path / "a.tif", np.dstack([RGB, infrared]), photometric="RGB", alpha="YES"
    )
    scene = read_scene(path)
    assert scene.valid is None
    assert np.array_equal(scene.pixels, RGB)


@pytest.mark.parametrize("kind", ["alpha", "nodata", "mask", "nan"])
def test_empty_pixels_are_known_as_such(tmp_path, kind):
    path = tmp_path / "a.tif"
    if kind == "alpha":
        path = write_raster(tmp_path / "a.png", np.dstack([RGB, LEFT * np.uint8(255)]))
    elif kind == "nodata":
        write_raster(path, RGB * LEFT[..., None], nodata=0)
    elif kind == "nan":
        write_raster(path, np.where(LEFT[..., None], RGB, np.nan))
    else:
        with rasterio.open(write_raster(path, RGB, **UTM), "r+") as file:
            file.write_mask(LEFT)
    assert np.array_equal(read_scene(path).valid, LEFT)


@pytest.mark.parametrize("mode", ["L", "P", "1"])
def test_grey_palette_and_one_bit(tmp_path, mode):
    image = Image.fromarray(RGB).convert(mode)
    image.save(tmp_path / "a.png")
    assert np.array_equal(read_scene(tmp_path / "a.png").pixels, image.convert("RGB"))


def test_many_bands_follow_their_tags_or_are_refused(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.dstack([RGB[..., :2], RGB[..., ::-1], RGB]), **UTM)
    with pytest.raises(HyrsError, match="8 bands and none is tagged"):
        read_scene(path)
    with rasterio.open(path, "r+") as file:
        none = [ColorInterp.undefined]
        file.colorinterp = [
            *none * 2,
            ColorInterp.blue,
            ColorInterp.green,
            ColorInterp.red,
            *none * 3,
        ]
    assert np.array_equal(read_scene(path).pixels, RGB)


def test_exif_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(LEFT * np.uint8(255)).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "a.jpg.aux.xml").write_text("<PAMDataset/>")  # As a GIS leaves behind.
    pixels = read_scene(tmp_path / "a.jpg").pixels
    assert open_scene(tmp_path / "a.jpg").size == pixels.shape[1::-1] == (40, 60)
    assert pixels[:25].min() > 240


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_empty_and_truncated_files_are_named(tmp_path, name, share):
    path = write_raster(tmp_path / name, np.tile(RGB, (4, 4, 1)))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(HyrsError, match=f"{name}: it is (truncated|not a readable)"):
        read_scene(path)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    sparse = {"tiled": True, "sparse_ok": True, "blockxsize": 4096, "blockysize": 4096}
    rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 10**6, 10**6, 1, dtype="uint8", **sparse, **UTM
    ).close()
    with pytest.raises(HyrsError, match="over the limit"):
        read_scene(tmp_path / "a.tif")


def test_complex_values_are_refused(tmp_path):
    with pytest.raises(HyrsError, match="complex64"):
        read_scene(write_raster(tmp_path / "a.tif", RGB.astype("c8")))


def test_a_bands_first_array_is_refused():
    with pytest.raises(HyrsError, match="moveaxis"):
        ArrayScene(np.moveaxis(RGB, -1, 0))


def test_folders_are_searched_in_depth(tmp_path):
    names = ["a/é 船.TIF", "b/é 船.TIF", "b/._x.jpg", "notes.txt"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_images([tmp_path, tmp_path / names[0]]) == [tmp_path / name for name in names[:2]]


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg"])
def test_the_origin_lands_at_its_longitude_and_latitude(tmp_path, name):
    place = open_scene(write_raster(tmp_path / name, RGB, **UTM)).georeference
    ring = box_rings(np.array([[0, 0, 10, 10]]), place)[0]
    assert ring[0] == pytest.approx([15, 36.1447], abs=1e-4)


def test_a_transform_without_a_crs_is_no_position(tmp_path):
    assert (
        open_scene(write_raster(tmp_path / "a.tif", RGB, transform=UTM["transform"])).georeference
        is None
    )


@pytest.mark.parametrize(
    ("transform", "corners"),
    [
        ((0, 0.1, 10, 0.1, 0, 50), [(10, 50), (12, 50), (12, 51), (10, 51)]),  # Turned.
        ((0.1, 0, 10, 0, 0.1, 50), [(10, 50), (11, 50), (11, 52), (10, 52)]),  # South-up.
    ],
)
def test_rings_are_anticlockwise_whatever_the_transform(transform, corners):
    ring = box_rings(np.array([[0, 0, 10, 20]]), Georeference(transform, "EPSG:4326", (1, 1)))[0]
    np.testing.assert_allclose(ring, [*corners, corners[0]])


def test_a_south_up_picture_is_turned_for_the_map():
    rgba = np.zeros((10, 10, 4), np.uint8)
    rgba[:5] = 255
    warped, bounds = to_web_mercator(
        rgba, Georeference((0.01, 0, 10, 0, 0.01, 50), "EPSG:4326", (1, 1)), (10, 10)
    )
    np.testing.assert_allclose(bounds, [[50, 10], [50.1, 10.1]])
    assert (warped[1, 3, 0], warped[-2, 3, 0]) == (0, 255)


@pytest.mark.parametrize("size", [(700, 500), (233, 171), (1400, 1000), (60, 43)])
def test_a_piece_is_the_same_whether_read_alone_or_with_the_rest(tmp_path, monkeypatch, size):
    ramp = np.add.outer(np.arange(500) * 3, np.arange(700) * 2).astype("u2")
    scene = open_scene(write_raster(tmp_path / "a.tif", ramp))
    whole = scene.read(size=size).pixels
    monkeypatch.setattr("hyrs.data.imagery.scene.PIECE", 9000)
    pitch = np.tile(np.divide(scene.size, size), 2)
    piece = scene.read(tuple(pitch * (20, 10, 50, 40)), (30, 30)).pixels
    assert np.abs(piece.astype(int) - whole[10:40, 20:50]).max() <= 1
    assert np.abs(ArrayScene(ramp).read(size=size).pixels.astype(int) - whole).max() <= 1


def test_a_tiff_that_names_its_overviews_is_refused(tmp_path):
    other = write_raster(tmp_path / "other.tif", RGB)
    with rasterio.open(write_raster(tmp_path / "a.tif", RGB, **UTM), "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(other))
    with pytest.raises(HyrsError, match="names another file"):
        open_scene(tmp_path / "a.tif")


@pytest.mark.parametrize("seed", range(12))
def test_pixels_go_to_the_map_and_back(seed):
    rng = np.random.default_rng(seed)
    crs, origin, unit = [
        ("EPSG:32633", (500_000, 4_000_000), 1),
        ("EPSG:32719", (300_000, 6_200_000), 1),
        ("EPSG:3857", (-9e6, 8e6), 1),
        ("EPSG:4326", (-70, -40), 1e-5),
        ("EPSG:2229", (6_500_000, 1_850_000), 3),
        ("EPSG:3413", (200_000, -900_000), 1),
    ][seed % 6]
    turn = rasterio.Affine.rotation(rng.uniform(0, 360))
    pixel = rasterio.Affine.scale(*unit * rng.uniform(0.1, 5, 2) * rng.choice([-1, 1], 2))
    transform = rasterio.Affine.translation(*origin) @ turn @ pixel
    place = Georeference.measured(tuple(transform)[:6], crs, (5000, 5000))
    pixels = rng.uniform(0, 5000, (50, 2))
    by_gdal = warp.transform(
        crs, "EPSG:4326", *np.transpose([transform @ tuple(p) for p in pixels])
    )
    np.testing.assert_allclose(place.to_world(pixels), np.transpose(by_gdal), atol=3e-5)
    np.testing.assert_allclose(place.to_pixels(place.to_world(pixels)), pixels, atol=0.01)


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:32633", (0.5, 0, 500_000, 0, -0.5, 4e6), (0.5, 0.5)),
        ("EPSG:3857", (1, 0, 0, 0, -1, 8_399_738), (0.5, 0.5)),  # At 60 degrees north.
        ("EPSG:4326", (1e-5, 0, 10, 0, -1e-5, 60), (0.558, 1.114)),
        ("EPSG:2229", (1, 0, 6.5e6, 0, -1, 1.85e6), (0.305, 0.305)),  # In feet.
    ],
)
def test_the_resolution_is_in_true_metres(crs, transform, metres):
    assert Georeference.measured(transform, crs, (9, 9)).resolution == pytest.approx(metres, 0.005)


def test_a_box_on_the_date_line_stays_small():
    place = Georeference.measured((1, 0, 833_950, 0, -1, 1000), "EPSG:32660", (99, 99))
    assert np.ptp(box_rings(np.array([[0, 0, 99, 99]]), place)[0, :, 0]) < 0.01
