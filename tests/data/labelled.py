"""Small labelled data sets, written as other tools write them."""

import json
import zlib

import numpy as np
import shapely
from PIL import Image
from pyogrio import raw
from rasterio import Affine

from hyrs.data.labels.boxes import CROWD
from hyrs.data.labels.layouts import read_split
from tests.helpers import UTM, write_raster

BOX = [10, 20, 50, 40]


def noise(seed, size=(100, 100)):
    rng = np.random.default_rng(zlib.crc32(str(seed).encode()))
    return rng.integers(0, 255, (size[1], size[0], 3), np.uint8)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def pictures(root, *names, size=(100, 100)):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(name, size)).save(root / name)


def scene(path, size=(100, 100), corner=(0, 0), pixels=None):
    """A GeoTIFF whose top left pixel lies at this corner of one shared grid."""
    transform = UTM["transform"] @ Affine.translation(*corner)
    if pixels is None:
        pixels = np.zeros((size[1], size[0], 3), np.uint8)
        pixels[:9, :9] = noise(path.name, (9, 9))
    return write_raster(path, pixels, crs=UTM["crs"], transform=transform, compress="packbits")


def coco(path, images, image=(), annotation=()):
    """`images` gives each file name its (box, class) pairs."""
    names = sorted({name for labels in images.values() for _, name in labels})
    document = {
        "images": [{"id": n, "file_name": f, **dict(image)} for n, f in enumerate(images, 1)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names, 1)],
        "annotations": [
            {"image_id": n, "category_id": names.index(name) + 1, "bbox": [x, y, r - x, b - y]}
            | dict(annotation)
            for n, labels in enumerate(images.values(), 1)
            for (x, y, r, b), name in labels
        ],
    }
    return put(path, json.dumps(document))


def voc(path, box=BOX, name="pool", head="", tail=""):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*box)
    item = f"<object><name>{name}</name><bndbox>{corners}</bndbox>{tail}</object>"
    return put(path, f"<annotation>{head}{item}</annotation>")


def on_ground(box):
    return shapely.box(*UTM["transform"] @ tuple(box[:2]), *UTM["transform"] @ tuple(box[2:]))


def layer(path, shapes, layer=None, **fields):
    """Shapes, or boxes in the grid's pixels, as GDAL writes the format of the extension."""
    shapes = [s if isinstance(s, shapely.Geometry) else on_ground(s) for s in shapes]
    fields = fields or {"label": "pool"}
    columns = [
        np.array([v] * len(shapes), object if isinstance(v, str) else None) for v in fields.values()
    ]
    raw.write(
        path,
        shapely.to_wkb(shapes),
        columns,
        list(fields),
        layer=layer,
        geometry_type=shapes[0].geom_type,
        crs=UTM["crs"],
    )
    return path


def objects(samples):
    """What is trained on or scored: each file's name, a class, and a box in the file's pixels."""
    return sorted(
        (s.path.name, name, (box + np.tile(s.area[:2], 2)).round(1).tolist())
        for s in samples
        for box, name, kind in zip(s.labels.boxes_xyxy, s.labels.names, s.labels.kinds, strict=True)
        if kind != CROWD
    )


def read(path, split="all", model=None):
    """The objects of a split, and its notes as one text."""
    found = read_split(path, split, model=model)
    return objects(found.samples), "\n".join(found.notes)
