"""Generated fixtures."""

import sys
import warnings
from unittest import mock

import numpy as np
import rasterio
import shapely
from PIL import Image, ImageDraw

from hyrs import cli
from hyrs.analysis.run import Run, RunImage, join
from hyrs.data.imagery.georeference import WGS84, reproject
from hyrs.data.imagery.synthetic import synthetic_scene
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.formats import nwpu
from hyrs.geometry.overlap import iou
from hyrs.rules import Rules

CLASSES = ("ship", "bridge")
UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 4_000_000)}


def run_cli(*arguments):
    """The exit status of `hyrs ARGUMENTS`."""
    with mock.patch.object(sys, "argv", ["hyrs", *map(str, arguments)]):
        try:
            cli.main()
        except SystemExit as stop:
            return stop.code


def tanks():
    """A 336 x 308 px part of the synthetic scene, with nine storage tanks."""
    return synthetic_scene().pixels[14:322, 640:976].copy()


def write_raster(path, pixels, driver=None, **profile):
    bands = np.moveaxis(np.atleast_3d(pixels), -1, 0)
    count, height, width = bands.shape
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(
            path, "w", driver, width, height, count, dtype=bands.dtype, **profile
        ) as file,
    ):
        file.write(bands)
    return path


def write_piece(path, pixels, x=0, y=0, tags=None, **profile):
    """A GeoTIFF whose top left corner is this pixel of the grid `UTM`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    place = UTM | {"transform": UTM["transform"] @ rasterio.Affine.translation(x, y)}
    write_raster(path, pixels, **place | profile)
    if tags:
        with rasterio.open(path, "r+") as file:
            file.update_tags(**tags)
    return path


def write_quarters(folder, pixels, at, overlap=0, name="{}.tif", **profile):
    """The picture cut in four at a point, as the files nw, ne, sw and se."""
    (x, y), paths = at, []
    for row, top, bottom in (("n", 0, y + overlap), ("s", y - overlap, None)):
        for column, left, right in (("w", 0, x + overlap), ("e", x - overlap, None)):
            part, path = pixels[top:bottom, left:right], folder / name.format(row + column)
            paths.append(write_piece(path, part, left, top, **profile))
    return paths


def on_the_grid(table):
    """The rows' boxes, from their files' pixels to those of the grid `UTM`."""
    corners = []
    for name in table["image"]:
        with rasterio.open(name) as file:
            corners.append((~UTM["transform"] @ file.transform @ (0, 0)) * 2)
    columns, table = ["x1", "y1", "x2", "y2"], table.copy()
    table[columns] += np.reshape(corners, (-1, 4)).round()
    return table


def ground_box(x1, y1, x2, y2):
    """A box in pixels of the grid `UTM`, as a polygon in its CRS."""
    return shapely.box(*UTM["transform"] @ (x1, y2), *UTM["transform"] @ (x2, y1))


def in_degrees(shape):
    return shapely.transform(shape, lambda xy: reproject(xy, UTM["crs"], WGS84))


def write_area(path, shapes, crs=UTM["crs"], **fields):
    from pyogrio import raw

    columns = [np.array(values, object) for values in fields.values()]
    raw.write(path, shapely.to_wkb(shapes), columns, list(fields), geometry_type="Unknown", crs=crs)
    return path


def square(x, y=0, side=10):
    return [x, y, x + side, y + side]


def known(box, score, name="ship", radius=0.9):
    return box, [score * (name == c) for c in CLASSES], 0.9, radius


def novel(box, objectness, radius=0.1):
    return box, [0.01, 0.0], objectness, radius


def make_run(*images, new_classes=(), uses_radius=True, rules=None):
    """Each image is (proposals, labels), where a label is (box, name) or (box, name, difficult)."""
    parts = []
    for number, (proposals, labels) in enumerate(images):
        count = len(proposals)
        boxes, scores, objectness, radius = (
            np.array([proposal[column] for proposal in proposals], np.float32)
            for column in range(4)
        )
        scores = scores.reshape(count, 2)
        run = Run(
            classes=CLASSES,
            new_classes=new_classes,
            curvature=0.1,
            uses_radius=uses_radius,
            rules=rules or Rules(),
            images=(RunImage(f"{number}.png", 9999, 9999),),
            image=np.zeros(count, np.int32),
            boxes_xyxy=boxes.reshape(count, 4),
            scale=np.ones(count, np.float32),
            appearance=np.ones((count, 2), np.int8),
            repeats=np.ones(count, np.float32),
            class_scores=scores,
            objectness=objectness,
            radius=radius,
            confidence=scores.max(axis=1),
            energy=1 - radius,
            mahalanobis=1 - radius,
            embedding=np.ones((count, 3), np.float32),
            matches=np.full((count, 3), -1, np.int32),
        )
        if labels is not None:
            run = run.with_labels(Labels.of((*label, False)[:3] for label in labels))
        parts.append({"full": run})
    return join(parts)["full"]


def toy_image(seed):
    """A white disc, a red square and a blue bar on noise, with their boxes."""
    rng = np.random.default_rng(seed)
    image = Image.fromarray(rng.integers(60, 110, (140, 168, 3), np.uint8))
    draw = ImageDraw.Draw(image)
    xs, ys = rng.permutation([6, 62, 118]).tolist(), rng.integers(4, 90, 3).tolist()
    boxes = [square(x, y, 42) for x, y in zip(xs, ys, strict=True)]
    boxes[2][2] -= 20
    draw.ellipse(boxes[0], "white")
    draw.rectangle(boxes[1], "red")
    draw.rectangle(boxes[2], "blue")
    return image, boxes


def yard(seed):
    """Six yellow crosses and six blue rings on grass, with the boxes of each kind."""
    rng = np.random.default_rng(seed)
    image = Image.fromarray((rng.normal((84, 104, 70), 5, (300, 336, 3))).astype(np.uint8))
    draw, boxes = ImageDraw.Draw(image), ([], [])
    for number, place in enumerate(rng.permutation(12)):
        x, y = (np.multiply(divmod(place, 3), (82, 96)) + rng.integers(10, 36, 2)).tolist()
        boxes[number % 2].append(square(x, y, 38))
        if number % 2:
            draw.ellipse(square(x, y, 38), "#3060c0", "white", 5)
        else:
            draw.rectangle(square(x, y, 38), "#e0c040")
            draw.line((x + 19, y, x + 19, y + 38), "#802020", 7)
            draw.line((x, y + 19, x + 38, y + 19), "#802020", 7)
    return image, *boxes


def write_toy_set(root, layout, names, train=4, val=2):
    """Toy images in a benchmark's layout, their three shapes labelled as `names`."""
    for split, count in (("train", train), ("val", val)):
        stems = nwpu.split_stems(split)[:count]
        for stem in stems:
            image, boxes = toy_image(int(stem))
            image_path, label_path, text = layout(
                root, split, stem, list(zip(boxes, names, strict=False))
            )
            for path in (image_path, label_path):
                path.parent.mkdir(parents=True, exist_ok=True)
            image.save(image_path)
            label_path.write_text(text)
        if layout is as_dior:
            (root / "ImageSets/Main").mkdir(parents=True, exist_ok=True)
            (root / f"ImageSets/Main/{split}.txt").write_text("\n".join(stems))
    return root


def as_nwpu(root, split, stem, labels):
    lines = [
        "({},{}),({},{}),{}".format(*box, nwpu.CLASSES.index(name) + 1) for box, name in labels
    ]
    return root / nwpu.IMAGES / f"{stem}.jpg", root / nwpu.LABELS / f"{stem}.txt", "\n".join(lines)


def as_dior(root, split, stem, labels):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    objects = "".join(f"<object><name>{n}</name>{box.format(*b)}</object>" for b, n in labels)
    paths = root / f"JPEGImages-trainval/{stem}.jpg", root / f"Annotations/{stem}.xml"
    return *paths, f"<annotation>{objects}</annotation>"


def as_dota(root, split, stem, labels):
    lines = ["{0} {1} {2} {1} {2} {3} {0} {3} {4} 0".format(*box, name) for box, name in labels]
    paths = root / split / f"images/{stem}.png", root / split / f"labelTxt-v1.5/{stem}.txt"
    return *paths, "\n".join(lines)


TANKS = np.array([(x, y, x + 52, y + 52) for y in (33, 123, 213) for x in (32, 122, 212)])


def boxes_of(table, label="storage tank"):
    return table.loc[table["label"] == label, ["x1", "y1", "x2", "y2"]].to_numpy()


def assert_each_once(table, expected=TANKS):
    """The model's box may take in a tank's shadow and wall, so only its centre is held close."""
    found, expected = boxes_of(table)[:, None], np.asarray(expected, float)
    offset = np.abs((found - expected)[..., :2] + (found - expected)[..., 2:]) / 2
    overlap = (offset < 0.2 * (expected[:, 2:] - expected[:, :2])).all(axis=2)
    overlap &= iou(found, expected) > 0.35
    assert overlap.sum(axis=0).tolist() == [1] * len(expected)
    assert len(overlap) == len(expected)


def write_sparse(path, side, patches, **profile):
    """A tiled GeoTIFF that stores only the pictures at these corners."""
    layout = {"tiled": True, "sparse_ok": True, "compress": "deflate", "nodata": 0, **UTM}
    with rasterio.open(
        path, "w", "GTiff", side, side, 3, dtype="uint8", **layout | profile
    ) as file:
        for (x, y), pixels in patches.items():
            window = (y, y + pixels.shape[0]), (x, x + pixels.shape[1])
            file.write(np.moveaxis(pixels, -1, 0), window=window)
    return path


def write_vrt(path, source, size=(60, 40), extra=""):
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}">{extra}<SimpleSource>'
        f'<SourceFilename relativeToVRT="1">{source}</SourceFilename>'
        f"<SourceBand>{band}</SourceBand></SimpleSource></VRTRasterBand>"
        for band in (1, 2, 3)
    )
    path.write_text(
        f'<VRTDataset rasterXSize="{size[0]}" rasterYSize="{size[1]}">{bands}</VRTDataset>'
    )
    return path
