"""Random labels, saved in each format as other tools save them, must read back the same."""

import json

import numpy as np
import pytest
from PIL import ExifTags, Image
from rasterio import Affine, warp

from hyrs.data.labels.boxes import CROWD, PLAIN
from hyrs.data.labels.formats import nwpu
from hyrs.data.labels.layouts import NoDataset, read_split
from hyrs.errors import HyrsError
from tests.app.driver import detect_in, shown, start, visit
from tests.app.test_pages import VIEWS
from tests.helpers import UTM, as_dior, as_dota, as_nwpu, run_cli, toy_image, write_raster

SIZE = (168, 140)
NAMES = ("ship", "harbor", "bridge")


def save(path, text, rng):
    """With a random mix of a byte-order mark, CRLF, blank lines and a final newline."""
    path.parent.mkdir(parents=True, exist_ok=True)
    text = text.replace("\n", str(rng.choice(["\n", "\r\n", "\n\n", " \n"]))) + "\n" * rng.integers(
        3
    )
    path.write_bytes(text.encode(str(rng.choice(["utf-8", "utf-8-sig"]))))


def picture(path, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    toy_image(number)[0].save(path)


def per_image(layout):
    def write(root, images, rng, names=NAMES):
        for number, labels in enumerate(images):
            image, file, text = layout(root, "train", f"p{number}", labels)
            picture(image, number)
            save(file, text, rng)

    return write


def as_labelimg(root, split, stem, labels):
    return root / f"{stem}.png", root / f"{stem}.xml", as_dior(root, split, stem, labels)[2]


def write_coco(root, images, rng, names=NAMES):
    ids = dict(zip(names, (0, 3, 90), strict=True))
    id_of = [str, int][rng.integers(2)]
    folder = str(rng.choice(["images", "train2017", "."]))
    document = {"images": [], "annotations": []}
    for number, labels in enumerate(images):
        picture(root / folder / f"p{number}.jpg", number)
        prefix = str(rng.choice(["", "C:\\data\\"]))
        document["images"].append({"id": id_of(number), "file_name": f"{prefix}p{number}.jpg"})
        for (x1, y1, x2, y2), name in labels:
            label = {
                "image_id": number,
                "category_id": ids[name],
                "bbox": [x1, y1, x2 - x1, y2 - y1],
            }
            document["annotations"].append({"id": len(document["annotations"]), **label})
    document["categories"] = [{"id": id_, "name": name} for name, id_ in ids.items()]
    save(root / "annotations/instances.json", json.dumps(document, indent=1), rng)


def write_yolo(root, images, rng, names=NAMES):
    cards = [
        ("classes.txt", "\n".join(names)),
        ("data.yaml", f"train: ../images\nval: ../images\nnames: {json.dumps(names)}"),
        ("set.yml", f"path: /gone/set\ntrain: images\nnames: {dict(enumerate(names))}"),
    ]
    file, text = cards[rng.integers(3)]
    save(root / file, text, rng)
    for number, labels in enumerate(images):
        picture(root / f"images/p{number}.png", number)
        lines = []
        for box, name in labels:
            x1, y1, x2, y2 = np.divide(box, SIZE * 2)
            upright = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
            values = upright if rng.random() < 0.7 else (x1, y1, x2, y1, x2, y2, x1, y2)
            lines.append(" ".join([str(names.index(name)), *(f"{v:.6f}" for v in values)]))
        if lines or rng.random() < 0.5:
            save(root / f"labels/p{number}.txt", "\n".join(lines), rng)


def write_geojson(root, images, rng, names=NAMES):
    crs, field = str(rng.choice(["EPSG:4326", "EPSG:3857"])), str(rng.choice(["label", "Class"]))
    features = []
    for number, labels in enumerate(images):
        moved = UTM["transform"] @ Affine.translation(500 * number, 0)
        transform = moved @ Affine.rotation(rng.uniform(0, 360))
        pixels = np.array(toy_image(number)[0])
        write_raster(root / f"p{number}.tif", pixels, crs=UTM["crs"], transform=transform)
        for (x1, y1, x2, y2), name in labels:
            ring = [transform @ p for p in ((x1, y1), (x2, y1), (x2, y2), (x1, y2), (x1, y1))]
            polygon = {"type": "Polygon", "coordinates": [ring]}
            geometry = warp.transform_geom(UTM["crs"], crs, polygon)
            features.append({"type": "Feature", "geometry": geometry, "properties": {field: name}})
    document = {"type": "FeatureCollection", "features": features}
    if crs != "EPSG:4326":
        document["crs"] = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}
    save(root / "labels.geojson", json.dumps(document, indent=1), rng)


WRITERS = {
    "nwpu": per_image(as_nwpu),
    "voc": per_image(as_dior),
    "labelimg": per_image(as_labelimg),
    "dota": per_image(as_dota),
    "coco": write_coco,
    "yolo": write_yolo,
    "geojson": write_geojson,
}


def toy_labels(count, names=NAMES):
    return [list(zip(toy_image(number)[1], names, strict=True)) for number in range(count)]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("format_", WRITERS)
def test_labels_read_back_as_they_were(tmp_path, format_, seed):
    rng = np.random.default_rng(seed)
    images = []
    for count in (3, *rng.integers(format_ == "geojson", 6, 3)):
        corners, sides = rng.uniform(0, 90, (count, 2)), rng.uniform(1, 50, (count, 2))
        boxes = np.hstack([corners, corners + sides]).round(seed % 3).tolist()
        images.append(list(zip(boxes, map(str, rng.choice(NAMES, count)), strict=True)))
    WRITERS[format_](tmp_path, images, rng)
    split = read_split(tmp_path, "all")
    assert [note for note in split.notes if "ground that is scored" not in note] == []
    for sample, labels in zip(split.samples, images, strict=True):
        assert sample.labels.names == tuple(name for _, name in labels)
        expected = np.reshape([box for box, _ in labels], (-1, 4))
        np.testing.assert_allclose(sample.labels.boxes_xyxy, expected, atol=0.01)


@pytest.mark.parametrize("format_", ["voc", "coco", "yolo", "geojson"])
def test_each_format_trains_records_its_split_and_is_scored(tmp_path, capsys, format_):
    (data := tmp_path / "data").mkdir()
    images = toy_labels(3)
    images[0] += [([9, 9, 9, 9], "ship"), ([150, 5, 190, 30], "ship")]
    WRITERS[format_](data, images, np.random.default_rng(0))
    assert run_cli("train", "--data", data, "--out", tmp_path / "m", "--steps", 2) == 0
    assert "dropped for having no area" in capsys.readouterr().err
    recorded = json.loads((tmp_path / "m/split.json").read_text())
    assert sorted(set(recorded.values())) == ["train", "val"]

    flipped = {name: {"train": "val", "val": "train"}[part] for name, part in recorded.items()}
    (tmp_path / "m/split.json").write_text(json.dumps(flipped))
    assert run_cli("evaluate", "--data", data, "--model", tmp_path / "m") == 1
    assert "trained or taught on all" in capsys.readouterr().err
    (tmp_path / "m/seen.json").unlink()  # A model of format 1 has only its split.
    assert run_cli("evaluate", "--data", data, "--model", tmp_path / "m") == 0
    assert f"on {list(flipped.values()).count('val')} val images" in capsys.readouterr().out
    assert "mAP" in shown(detect_in(data, split="val"))


def test_a_trained_model_with_odd_names_opens_on_every_page(tmp_path):
    names = ("<b>x</b>", "=1+1", "../x")
    write_coco(tmp_path / "data", toy_labels(6, names), np.random.default_rng(0), names)
    assert (
        run_cli("train", "--data", tmp_path / "data", "--out", tmp_path / "m", "--steps", 40) == 0
    )
    assert {path.name for path in tmp_path.iterdir()} == {"data", "m"}
    app = start(model=str(tmp_path / "m"))
    for imagery in (None, tmp_path / "data"):
        if imagery:
            detect_in(imagery, visit(app, "overview"), split="val")
        assert "mAP" in shown(app)
        for page, view in VIEWS:
            visit(app, page, **view)
    out = tmp_path / "out.csv"
    assert (
        run_cli("detect", tmp_path / "data", "--model", tmp_path / "m", "--out", out, "--all") == 0
    )
    assert ",'=1+1," in out.read_text()


@pytest.mark.parametrize("format_", ["voc", "dota", "coco", "yolo"])
def test_missing_images_are_counted(tmp_path, format_):
    WRITERS[format_](tmp_path, toy_labels(4), np.random.default_rng(0))
    next(p for p in tmp_path.rglob("p2.*") if p.suffix in (".jpg", ".png")).unlink()
    split = read_split(tmp_path, "all")
    assert len(split.samples) == 3
    (note,) = split.notes
    assert note.startswith("1 of 4 images are missing, or their labels are (")
    assert "p2." in note


@pytest.mark.parametrize("write", [write_coco, write_yolo])
def test_splits_follow_folder_names(tmp_path, write):
    for folder, count in (("train", 3), ("valid", 2)):
        (tmp_path / folder).mkdir()
        write(tmp_path / folder, toy_labels(count), np.random.default_rng(1))
        if write is write_coco:
            (tmp_path / folder / "annotations/instances.json").rename(tmp_path / folder / "_a.json")
    for split, folder, count in (("train", "train", 3), ("val", "valid", 2)):
        found = read_split(tmp_path, split)
        assert [s.path.relative_to(tmp_path).parts[0] for s in found.samples] == [folder] * count
        assert not found.made
    assert len({sample.name for sample in read_split(tmp_path, "all").samples}) == 5


def test_one_labelled_scene_is_split_into_tiles_that_do_not_overlap(tmp_path):
    corners = [(x, y) for x in (100, 1500, 2900) for y in (100, 1500)] + [(1310, 300)]
    images = [[([x, y, x + 40, y + 40], "ship") for x, y in corners]]
    write_geojson(tmp_path, images, np.random.default_rng(0))
    place = read_split(tmp_path, "all").samples[0].open().georeference
    big = np.random.default_rng(0).integers(0, 255, (4000, 4000), np.uint8)
    write_raster(tmp_path / "p0.tif", big, crs=place.crs, transform=Affine(*place.transform))
    train, val = (read_split(tmp_path, split).samples for split in ("train", "val"))
    assert len({sample.window for sample in train + val}) == len(train) + len(val)
    assert sum(sample.has_objects for sample in train + val) == 6
    assert sum((s.labels.kinds == PLAIN).sum() for s in train + val) == 6
    assert sum((s.labels.kinds == CROWD).sum() for s in train + val) == 1  # Cut by an edge.
    x, y = val[0].window[:2]
    assert np.array_equal(val[0].open().pixels[:9, :9, 0], big[y : y + 9, x : x + 9])


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_drawn_before_an_exif_rotation_turn_with_the_picture(tmp_path, orientation):
    stored = Image.new("RGB", (80, 40))
    stored.paste("white", (8, 8, 32, 16))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored.save(tmp_path / "a.jpg", exif=exif, quality=98)
    text = as_dior(tmp_path, "", "a", [([8, 8, 32, 16], "x")])[2]
    size = "<size><width>80</width><height>40</height></size>"
    (tmp_path / "a.xml").write_text(text.replace("<object>", f"{size}<object>"))
    (sample,) = read_split(tmp_path, "all").samples
    white = Image.fromarray(sample.open().pixels[..., 0] > 128).getbbox()
    assert sample.labels.boxes_xyxy.tolist() == [list(white)]


@pytest.mark.parametrize(
    ("format_", "file", "old", "new", "message"),
    [
        ("coco", "annotations/instances.json", '"bbox"', '"box"', "annotation 1: 'bbox'"),
        ("coco", "annotations/instances.json", '"id": 90', '"id": 91', "annotation 3: '90'"),
        ("coco", "annotations/instances.json", '"images": [', '"images": ', "not readable JSON"),
        ("coco", "annotations/instances.json", '"ship"', "null", "has no name"),
        ("yolo", "labels/p0.txt", "0.", "50.", "line 1: expected a class number"),
        ("yolo", "labels/p0.txt", ".", ",", "line 1: expected a class number"),
        ("yolo", "labels/p0.txt", "\n2 ", "\n7 ", "names no class 7"),
        ("geojson", "labels.geojson", '"ship"', "null", "feature 1: its (label|class) is empty"),
        ("geojson", "labels.geojson", "EPSG::3857", "unknown", "names no EPSG code"),
        ("geojson", "labels.geojson", "EPSG::3857", "EPSG::32601", "check the CRS of both"),
    ],
)
def test_bad_labels_name_their_cause(tmp_path, format_, file, old, new, message):
    WRITERS[format_](tmp_path, toy_labels(1), np.random.default_rng(0))
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(HyrsError, match=message):
        read_split(tmp_path, "all")


def test_exports_beside_the_images_are_not_taken_for_labels(tmp_path):
    write_raster(tmp_path / "a.tif", np.array(toy_image(0)[0]), **UTM)
    names = ("found.json", "found.geojson", "found.gpkg", "found.csv")
    for name in names:
        assert run_cli("detect", tmp_path, "--out", tmp_path / name, "--all") == 0
    with pytest.raises(NoDataset):
        read_split(tmp_path, "all")
    first, *others = (read_split(tmp_path / name, "all").samples[0].labels for name in names)
    assert len(first) > 0
    for labels in others:
        assert labels.names == first.names
        np.testing.assert_allclose(labels.boxes_xyxy, first.boxes_xyxy, atol=0.02)


def test_other_imagery_in_nwpus_layout_gets_a_split_of_its_own(tmp_path):
    WRITERS["nwpu"](tmp_path, toy_labels(3), np.random.default_rng(0))
    assert (tmp_path / nwpu.LABELS).is_dir()
    assert len(read_split(tmp_path, "val").made) == 3
