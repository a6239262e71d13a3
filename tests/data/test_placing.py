"""Where scenes lie. GDAL's own transformers give the expected places."""

import json

import numpy as np
import pytest
import shapely
from PIL import Image
from rasterio import Affine, warp
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC
from rasterio.transform import GCPTransformer, RPCTransformer

from hyrs.analysis.storage import load_runs, save_runs
from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.geo import box_rings, in_one_turn, to_web_mercator
from hyrs.errors import HyrsError
from tests.helpers import UTM, known, make_run, square, write_raster

RGB = np.random.default_rng(0).integers(1, 255, (200, 300, 3), np.uint8)
POINTS = np.random.default_rng(1).uniform(0, (300, 200), (30, 2))
MOON = "+proj=eqc +R=1737400 +units=m"


def control_points(count, bow):
    places = [(0, 0), (300, 0), (0, 200), (300, 200), *POINTS.tolist()][:count]
    return [
        GroundControlPoint(y, x, 5e5 + x / 2 + bow * y**2, 4e6 - y / 2 + x / 9 + bow * x * y)
        for x, y in places
    ]


def rpcs(longitude=15):
    def terms(**given):
        return [given.get(f"t{number}", 0.0) for number in range(20)]

    return RPC(
        *(100, 500, 36, 0.0005, terms(t0=1, t1=0.002), terms(t2=-1, t1=0.1, t3=0.02, t7=0.03)),
        *(100, 100, longitude, 0.001, terms(t0=1, t2=0.004), terms(t1=1, t4=0.05, t3=0.1)),
        *(150, 150),
    )


def assert_placed_at(place, degrees):
    np.testing.assert_allclose(place.to_world(POINTS), degrees, atol=5e-8, rtol=0)
    np.testing.assert_allclose(place.to_pixels(degrees), POINTS, atol=0.02)
    moved = place.moved(40, 30).to_world(POINTS - (40, 30))
    np.testing.assert_allclose(moved, degrees, atol=5e-8, rtol=0)


@pytest.mark.parametrize(("count", "bow"), [(3, 0), (4, 2e-4), (14, 2e-4)])
def test_control_points(tmp_path, count, bow):
    points = control_points(count, bow)
    scene = open_scene(write_raster(tmp_path / "a.tif", RGB, gcps=points, crs=UTM["crs"]))
    with GCPTransformer(points) as by_gdal:
        metres = by_gdal.xy(POINTS[:, 1], POINTS[:, 0], offset="ul")
    assert_placed_at(scene.georeference, np.transpose(warp.transform(UTM["crs"], 4326, *metres)))
    assert bool(scene.georeference.bend) == (count == 14)


@pytest.mark.parametrize("longitude", [15, 179.9999])
def test_rpcs_and_a_stored_run_keeps_them(tmp_path, longitude):
    place = open_scene(write_raster(tmp_path / "a.tif", RGB, rpcs=rpcs(longitude))).georeference
    with RPCTransformer(rpcs(longitude), RPC_PIXEL_ERROR_THRESHOLD=1e-4) as by_gdal:
        degrees = np.transpose(by_gdal.xy(POINTS[:, 1], POINTS[:, 0], offset="ul"))
    assert_placed_at(place, degrees)

    run = make_run(([known(square(0), 0.9)], None))
    object.__setattr__(run.images[0], "georeference", place)
    save_runs({"full": run}, tmp_path / "run.parquet")
    assert load_runs(tmp_path / "run.parquet")["full"].images[0].georeference == place


def test_longitudes_from_0_to_360(tmp_path):
    transform = Affine(1e-5, 0, 242.5, 0, -1e-5, 34)
    path = write_raster(tmp_path / "a.tif", RGB, crs="EPSG:4326", transform=transform)
    place = open_scene(path).georeference
    assert_placed_at(place, (-117.5, 34) + POINTS * (1e-5, -1e-5))
    warped, bounds = to_web_mercator(np.full((20, 30, 4), 255, np.uint8), place, (300, 200))
    np.testing.assert_allclose(bounds, [[33.998, -117.5], [34, -117.497]], atol=1e-8, rtol=0)
    assert warped[..., 3].mean() > 250


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(1e-5, 0, 179.999, 0, -1e-5, -17)),
        ("EPSG:4326", Affine(1e-5, 0, -180.002, 0, -1e-5, -17)),
        ("EPSG:32660", Affine(1, 0, 833_850, 0, -1, 1000)),
    ],
)
def test_a_tile_across_the_antimeridian(tmp_path, crs, transform):
    place = open_scene(write_raster(tmp_path / "a.tif", RGB, crs=crs, transform=transform))
    place = place.georeference
    rings = box_rings(np.array([[0, 0, 20, 20], [0, 0, 300, 200], [280, 0, 300, 20]]), place)
    assert np.ptp(rings[..., 0]) < 0.004  # On a map, all of them lie on the one picture.
    picture = np.full((20, 30, 4), 255, np.uint8)
    picture[:, 15:, 0] = 0
    warped, ((_, west), (_, east)) = to_web_mercator(picture, place, (300, 200))
    assert (west, east) == pytest.approx((rings[..., 0].min(), rings[..., 0].max()), abs=1e-8)
    assert (warped[9, 3].tolist(), warped[9, -3].tolist()) == ([255] * 4, [0, 255, 255, 255])

    left, across, right = in_one_turn(shapely.polygons(rings))
    assert 179.99 < left.bounds[0] < left.bounds[2] < 180
    assert -180 < right.bounds[0] < right.bounds[2] < -179.99
    assert (across.geoms[0].bounds[2], across.geoms[1].bounds[0]) == (180, -180)
    assert across.area == pytest.approx(shapely.Polygon(rings[1]).area)
    assert all(part.exterior.is_ccw for part in across.geoms)
    corner = json.loads(shapely.to_geojson(right))["coordinates"][0][0]
    np.testing.assert_allclose(place.to_pixels(np.array([corner])), [[280, 0]], atol=1e-3)


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ({**UTM, "crs": MOON}, "cannot be converted"),
        ({**UTM, "crs": 'LOCAL_CS["site",UNIT["metre",1]]'}, "cannot be converted"),
        ({**UTM, "crs": "EPSG:4326"}, "not a place on Earth"),
        ({"transform": UTM["transform"]}, "a transform but no CRS"),
        ({"gcps": control_points(1, 0), "crs": UTM["crs"]}, "too few"),
    ],
)
def test_what_cannot_be_placed_stays_in_pixel_space_with_the_cause(tmp_path, profile, cause):
    scene = open_scene(write_raster(tmp_path / "a.tif", RGB, **profile))
    assert scene.georeference is None
    assert cause in scene.unplaced
    assert np.array_equal(scene.pixels, RGB)


@pytest.mark.parametrize("stray", [b"", b"\0\0"])
def test_a_jpeg_reads_the_same_with_a_prj(tmp_path, stray):
    Image.fromarray(RGB).save(path := tmp_path / "a.jpg")
    data = path.read_bytes().replace(b"\xff\xdb", stray + b"\xff\xdb", 1)
    path.write_bytes(data)
    plain = open_scene(path)
    pixels, digest = plain.pixels, plain.pixel_digest
    path.with_suffix(".prj").write_text(CRS.from_string(UTM["crs"]).to_wkt())
    path.with_suffix(".jgw").write_text("0.5\n0\n0\n-0.5\n500000.25\n3999999.75\n")
    scene = open_scene(path)
    assert np.array_equal(scene.pixels, pixels)
    assert scene.pixel_digest == digest
    corner = scene.georeference.to_world(np.zeros((1, 2)))[0]
    assert corner == pytest.approx([15, 36.1447], abs=1e-4)
    scene.close()
    path.write_bytes(data[: len(data) // 2])
    with pytest.raises(HyrsError, match="truncated"):
        open_scene(path).read()


def test_a_bent_picture_is_warped_onto_its_boxes(tmp_path):
    path = write_raster(tmp_path / "a.tif", RGB, gcps=control_points(14, 6e-4), crs=UTM["crs"])
    place = open_scene(path).georeference
    rgba = np.zeros((200, 300, 4), np.uint8)
    rgba[98:102, 148:152] = 255
    warped, ((south, west), (north, east)) = to_web_mercator(rgba, place, (300, 200))
    y, x = (np.argwhere(warped[..., 3] > 127).mean(axis=0) + 0.5) / warped.shape[:2]
    seen = np.array([[west + x * (east - west), north - y * (north - south)]])
    np.testing.assert_allclose(place.to_pixels(seen), [[150, 100]], atol=0.7)
