"""Which files are joined, and what a mosaic of them reads."""

import pickle

import numpy as np
import pytest
import rasterio
from rasterio.warp import calculate_default_transform, reproject
from scipy.ndimage import gaussian_filter

from hyrs.data.imagery import pieces as pieces_module
from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.joining import join_files
from hyrs.data.imagery.mosaic import Mosaic
from hyrs.data.imagery.pieces import Piece
from hyrs.data.imagery.raster import open_scenes
from hyrs.data.imagery.scene import ArrayScene
from tests.helpers import UTM, tanks, write_piece, write_quarters, write_raster


def land(seed=0, size=(128, 128)):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(*size, 3)), (3, 3, 0))
    return (120 + 40 * noise / noise.std()).clip(1, 254).astype(np.uint8)


def pieces(folder):
    files = sorted(folder.rglob("*.tif"))
    return [Piece.of(f.relative_to(folder).as_posix()[:-4], f, None, open_scene(f)) for f in files]


def groups(folder, how="auto"):
    return join_files(pieces(folder), how).names


@pytest.mark.parametrize("overlap", [0, 7, 45])
def test_quarters_read_as_the_whole_at_any_scale(tmp_path, overlap):
    write_quarters(tmp_path, land(), (61, 70), overlap)
    (mosaic,), whole = join_files(pieces(tmp_path)).mosaics(), ArrayScene(land())
    assert mosaic.georeference.transform == pytest.approx(tuple(UTM["transform"])[:6])
    for box, size in ((None, None), ((10.5, 3, 120, 99), (200, 170)), (None, (30, 30))):
        assert np.array_equal(mosaic.read(box, size).pixels, whole.read(box, size).pixels)
    # This much smaller, only every third pixel is read, and each file starts on its own third.
    small, expected = (scene.read(None, (13, 13)).pixels.astype(int) for scene in (mosaic, whole))
    assert np.abs(small - expected).mean() < np.abs(np.diff(land().astype(int), axis=0)).mean()
    corner = mosaic.seen_from("se")
    assert corner.bounds == (overlap - 61, overlap - 70, *corner.size)
    assert np.array_equal(corner.read(corner.bounds).pixels, land())
    assert np.array_equal(
        corner.read(corner.bounds, (50, 50)).pixels, whole.read(None, (50, 50)).pixels
    )


def test_pieces_of_16_bits_have_the_stretch_of_the_whole(tmp_path):
    deep = tanks().astype(np.uint16) * 8
    deep[:, :148] //= 3
    write_quarters(tmp_path, deep, (148, 149))
    mosaic, whole = Mosaic.of(pieces(tmp_path)), ArrayScene(deep).pixels
    assert np.array_equal(mosaic.pixels, whole)
    assert np.array_equal(mosaic.seen_from("nw").pixels, whole[:149, :148])
    sent = pickle.loads(pickle.dumps(mosaic.excerpt([(0, 0, 99, 99)])))
    assert sent.names == ["nw"]
    assert np.array_equal(sent.read((0, 0, 99, 99)).pixels, whole[:99, :99])


@pytest.mark.parametrize(("fill", "tagged"), [(0, True), (0, False), (255, False)])
def test_a_collar_hides_nothing_of_its_neighbour(tmp_path, fill, tagged):
    """Two files of one frame, each with data on one side of the diagonal."""
    below = np.tri(128, dtype=bool)[..., None]
    for name, shown in (("a", below), ("b", ~below)):
        pixels = np.where(shown, land(), np.uint8(fill))
        write_piece(tmp_path / f"{name}.tif", pixels, nodata=fill if tagged else None)
    (mosaic,) = join_files(pieces(tmp_path)).mosaics()
    assert np.array_equal(mosaic.pixels, land())
    assert mosaic.owners(np.array([[10.0, 90], [90, 10]])).tolist() == [0, 1]


@pytest.mark.parametrize("crs", ["EPSG:32634", "south-up", "half a pixel off"])
def test_a_file_on_another_grid_is_read_in_its_place(tmp_path, crs):
    whole = land(size=(128, 200))
    write_piece(tmp_path / "a.tif", whole[:, :100])
    part, place = whole[:, 90:], UTM["transform"] @ rasterio.Affine.translation(90, 0)
    if crs == "south-up":
        flipped = place @ rasterio.Affine(1, 0, 0, 0, -1, 128)
        write_piece(tmp_path / "b.tif", part[::-1], transform=flipped)
    elif crs == "half a pixel off":
        write_piece(tmp_path / "b.tif", part, 90.4, 0.3)
    else:
        bounds = rasterio.transform.array_bounds(128, 110, place)
        there, width, height = calculate_default_transform(UTM["crs"], crs, 110, 128, *bounds)
        warped = np.zeros((3, height, width), np.uint8)
        reproject(np.moveaxis(part, -1, 0), warped, place, None, None, UTM["crs"], None, there, crs)
        write_raster(tmp_path / "b.tif", np.dstack(warped), crs=crs, transform=there, nodata=0)
    (mosaic,) = join_files(pieces(tmp_path)).mosaics()
    x, y = mosaic.part("a").box[:2]
    read = mosaic.read((x, y + 2, x + 198, y + 126)).pixels
    assert np.abs(read - whole[2:126, :198].astype(float)).mean() < 2
    box = mosaic.part("b").boxes_in_file(np.array([[140.0, 50, 160, 70]]) + np.array([x, y, x, y]))
    assert (box[0, 2:] - box[0, :2]).tolist() == pytest.approx([20, 20], abs=0.3)
    centre = mosaic.part("b").piece.georeference.to_world(box.reshape(2, 2), UTM["crs"]).mean(0)
    assert centre.tolist() == pytest.approx(UTM["transform"] @ (150, 60), abs=0.25)


@pytest.mark.parametrize("overlap", [0, 3, 30])
@pytest.mark.parametrize("names", [("2018_{}", "2020_{}"), ("old/{}", "new/{}"), None])
def test_two_dates_of_four_tiles_give_two_mosaics(tmp_path, names, overlap):
    """With no names to go by, only the pixels say which tiles belong together."""
    paths = [
        write_quarters(tmp_path, land(seed), (64, 64), overlap, f"{name}.tif")
        for seed, name in enumerate(names or ("a{}", "b{}"))
    ]
    if names is None:
        shuffled = iter([5, 0, 3, 6, 1, 7, 4, 2])
        paths = [[p.rename(tmp_path / f"{next(shuffled)}.tif") for p in date] for date in paths]
    joined = join_files(pieces(tmp_path))
    found = [{piece.path for piece in group} for group in joined.groups]
    assert sorted(found, key=lambda group: paths[0][0] not in group) == list(map(set, paths))
    assert "8 files, such as" in joined.describe_apart()


def test_two_years_stay_apart_where_nothing_has_changed(tmp_path):
    for year in (2018, 2020):
        write_quarters(tmp_path, land(), (64, 64), 4, f"{{}}_{year}.tif")
    assert [{name[-4:] for name in group} for group in groups(tmp_path)] == [{"2018"}, {"2020"}]


def test_what_stays_apart_and_how_that_is_overruled(tmp_path):
    changed = land()
    changed[50:60, 50:60] = 9
    tags = {"ACQUISITION_DATE": "2021-03-04"}
    others = {
        "one object more": (changed, {}),
        "darker, and shifted": ((land()[:, 40:] * 0.8).astype(np.uint8), {"x": 40}),
        "2022, a little of it": (land(1), {"x": 110}),
        "tagged with another day": (land(), {"tags": {"ACQUISITION_DATE": "2021-09-04"}}),
        "deeper": (land().astype(np.uint16), {}),
        "grey": (land()[..., 0], {}),
        "coarser": (land()[::2, ::2], {"transform": UTM["transform"] @ rasterio.Affine.scale(2)}),
    }
    for number, (name, (pixels, options)) in enumerate(others.items()):
        write_piece((folder := tmp_path / str(number)) / "0.tif", land(), tags=tags)
        write_piece(folder / f"{name}.tif", pixels, **options)
        joined = join_files(pieces(folder))
        assert (joined.groups, joined.apart) == ((), (("0", name),))
        assert groups(folder, "all") == groups(folder, "folders") == [["0", name]]
        assert np.array_equal(Mosaic.of(pieces(folder)).read((0, 0, 128, 128)).pixels, land())


def test_what_is_joined_though_its_pixels_or_names_differ(tmp_path):
    write_piece(tmp_path / "copy/a.tif", land())
    write_piece(tmp_path / "copy/b.tif", land(), compress="lzw")
    write_piece(tmp_path / "days/m_20200415.tif", land())
    write_piece(tmp_path / "days/m_20200502.tif", land(1), 115)
    write_piece(tmp_path / "offsets/t_1984.tif", land()[:, :100])
    write_piece(
        tmp_path / "offsets/t_2012.tif", land()[:, 28:], 28, compress="jpeg", photometric="ycbcr"
    )
    for folder in tmp_path.iterdir():
        assert len(groups(folder)) == 1, folder
        assert groups(folder, "none") == []


def test_corners_and_gaps_do_not_join_but_the_antimeridian_does(tmp_path):
    for name, place in {"a": (0, 0), "corner": (128, 128), "gap": (-132, 0)}.items():
        write_piece(tmp_path / f"{name}.tif", land(), *place)
    for name, west in (("east", -180), ("west", 180 - 128e-5)):
        place = rasterio.Affine(1e-5, 0, west, 0, -1e-5, -17)
        write_piece(tmp_path / f"{name}.tif", land(), crs="EPSG:4326", transform=place)
    (mosaic,) = join_files(pieces(tmp_path)).mosaics()
    assert (mosaic.names, mosaic.size) == (["east", "west"], (256, 128))


def test_thousands_of_tiles_are_joined_unread_and_a_region_takes_only_its_own(tmp_path):
    grid = Georeference.measured(tuple(UTM["transform"])[:6], UTM["crs"], (256, 256))
    tiles = []
    for y, x in np.ndindex(40, 50):
        scene = ArrayScene(
            np.broadcast_to(np.uint8(9), (256, 256, 3)), grid.moved(256 * x, 256 * y)
        )
        scene.decode = pytest.fail
        tiles.append(Piece.of(f"{x} {y}", tmp_path / f"{x} {y}", None, scene))
    (group,) = join_files(tiles).groups
    mosaic = Mosaic.of(group, ArrayScene(land()).rendering)
    assert (len(group), mosaic.size) == (2000, (12_800, 10_240))
    assert mosaic.excerpt([(300, 300, 600, 512)]).names == ["1 1", "2 1"]


def test_few_files_are_open_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces_module, "OPEN_AT_ONCE", 2)
    write_quarters(tmp_path, land(), (64, 64))
    mosaic = Mosaic.of(pieces(tmp_path))
    assert np.array_equal(mosaic.pixels, land())
    mine = [scene for scene in open_scenes() if scene.path.parent == tmp_path]
    assert (len(mine), sum(scene._file is not None for scene in mine)) == (4, 2)
