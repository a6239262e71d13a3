"""Label files as tools really write them, in folders as users really keep them."""

import json
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from hyrs.data.labels.layouts import Offer, find_labels, read_split
from hyrs.errors import HyrsError
from tests.data.labelled import BOX, coco, pictures, put, read, voc

ROW = "0 0.3 0.3 0.4 0.2"  # BOX, on an image of 100 px.
POOL = [(BOX, "pool")]
ONE = [("a.png", "pool", BOX)]


def test_accents_spelled_in_two_ways_are_one_class(tmp_path):
    pictures(tmp_path, "a.png")
    names = [unicodedata.normalize(form, "café") for form in ("NFD", "NFC")]
    coco(tmp_path / "l.json", {"a.png": [(BOX, names[0]), ([60, 60, 90, 90], names[1])]})
    assert [name for _, name, _ in read(tmp_path)[0]] == [names[1]] * 2


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": ROW, "d.yaml": "names: ['', b]"}, "names no class 0"),
        ({"a.txt": ROW, "classes.txt": "a\n\nb\nc"}, "empty line among its classes"),
        (
            {"l.csv": "image,xmin,ymin,xmax,ymax,label\na.png,1,1,9,9, "},
            "line 2: its label is empty",
        ),
        ({"a.txt": ROW, "d.yaml": "names: " + "[" * 5000 + "]" * 5000}, "nested too deeply"),
        ({"a.txt": ROW, "d.yaml": "x: &x [a, b]\nnames: [*x]"}, "needs a list of classes"),
        ({"d.yaml": "names: [pool]"}, "No label file was found"),
        ({"labels/b.txt": ROW}, r"No label .* matches an image.* \(labels/b.txt\)"),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, files, message):
    pictures(tmp_path, "a.png")
    for name, text in files.items():
        put(tmp_path / name, text)
    with pytest.raises(HyrsError, match=message):
        read(tmp_path)


def test_json_that_is_not_labels(tmp_path):
    pictures(tmp_path, "a.png")
    with pytest.raises(HyrsError, match="image 1: the width and height inf"):
        read(coco(tmp_path / "l.json", {"a.png": POOL}, image={"width": float("inf")}))
    for text, message in (("[1]", "holds a list"), ("[" * 99_999, "nested too deeply")):
        with pytest.raises(HyrsError, match=message):
            read(put(tmp_path / "l.json", text))


@pytest.mark.parametrize(
    ("image", "file"),
    [
        ("JPEGImages/a.png", "labels/a.txt"),
        ("photos/a.png", "labels/a.txt"),
        ("a.png", "labels/a.txt"),
        ("Images/train/a.png", "Labels/train/a.TXT"),
        ("images/a.png", "annotations/a.png.txt"),
        ("images/my café (1).png", "labels/my%20caf%C3%A9%20%281%29.txt"),
        ("images/my tile.png", "labels/0a1b2c3d-my_tile.txt"),
        ("images/café.png", unicodedata.normalize("NFD", "labels/café.txt")),
    ],
)
def test_yolo_labels_are_found_and_orphans_reported(tmp_path, image, file):
    pictures(tmp_path, image)
    put(tmp_path / "classes.txt", "pool")
    put(put(tmp_path / file, ROW).with_name("gone.txt"), ROW)
    found, notes = read(tmp_path)
    assert [label[1:] for label in found] == [("pool", BOX)]
    assert "1 of 2 images are missing" in notes
    assert "gone.txt" in notes


@pytest.mark.parametrize("card", ["obj.names", "data.yaml"])
def test_lists_whose_paths_start_with_data(tmp_path, card):
    for stem, split in (("a", "train"), ("b", "val")):
        pictures(tmp_path, f"obj_train_data/{stem}.png")
        put(tmp_path / f"obj_train_data/{stem}.txt", ROW)
        put(tmp_path / f"{split}.txt", f"data/obj_train_data/{stem}.png")
    text = "pool" if card == "obj.names" else "names: [pool]\ntrain: train.txt\nval: val.txt"
    put(tmp_path / card, text)
    assert read(tmp_path, "train") == (ONE, "")
    assert read(tmp_path / card.replace("obj.names", ""), "val") == ([("b.png", "pool", BOX)], "")


@pytest.mark.parametrize(
    ("row", "card", "expected"),
    [
        (f"{ROW} 0", "", BOX),
        (f"{ROW} 0.785", "", "angle or a confidence"),
        (f"{ROW} 45", "", "angle or a confidence"),
        (f"{ROW} 0.2 0.3 2", "", BOX),
        (f"{ROW} 0.2 0.3 2 0.4 0.3 1", "", BOX),
        (f"{ROW} 0.2 0.3 1 0 0 0", "", BOX),
        (f"{ROW} 0.2 0.3 0.4 0.3", "kpt_shape: [2, 2]", BOX),
        ("0 0.7 0.7 0.2 0.1 0.65 0.7 0.75 0.72", "", "pose points"),
        ("0 0.7 0.7 0.2 0.1 0.65 0.7 0.9 0.75 0.72 0.8", "", "pose points"),
        ("0 0.1 0.3 0.3 0.2 0.5 0.3 0.3 0.4", "", BOX),
        ("0 0.1 0.3 0.3 0.2 0.5 0.3 0.3 0.4 0.93", "", BOX),
        ("0 0.5 0.5 0.55 0.5 0.6 0.55 0.5 0.6 0.45 0.55", "", [45, 50, 60, 60]),
    ],
)
def test_yolo_rows_give_the_right_box_or_a_message(tmp_path, row, card, expected):
    pictures(tmp_path, "a.png")
    put(tmp_path / "a.txt", row)
    put(tmp_path / "data.yaml", f"names: [pool]\n{card}")
    if isinstance(expected, str):
        with pytest.raises(HyrsError, match=f"a.txt, line 1: .*{expected}"):
            read(tmp_path)
    else:
        assert read(tmp_path)[0] == [("a.png", "pool", expected)]


@pytest.mark.parametrize("format_", ["coco", "voc", "cvat"])
def test_cvats_rotation_turns_the_box(tmp_path, format_):
    pictures(tmp_path, "a.png")
    box = [10, 42, 90, 58]
    if format_ == "coco":
        turned = {"attributes": {"rotation": 90}}
        coco(tmp_path / "l.json", {"a.png": [(box, "pool")]}, annotation=turned)
    elif format_ == "voc":
        turned = "<attribute><name>rotation</name><value>90.0</value></attribute>"
        voc(tmp_path / "a.xml", box, tail=f"<attributes>{turned}</attributes>")
    else:
        shape = '<box label="pool" xtl="10" ytl="42" xbr="90" ybr="58" rotation="90"/>'
        image = f'<image name="a.png" width="100" height="100">{shape}</image>'
        put(tmp_path / "annotations.xml", f"<annotations>{image}</annotations>")
    assert read(tmp_path) == ([("a.png", "pool", [42, 10, 58, 90])], "")


@pytest.mark.parametrize("format_", ["coco", "voc", "csv"])
def test_boxes_drawn_at_another_size_are_scaled(tmp_path, format_):
    pictures(tmp_path, "a.png", size=(256, 256))
    box = [20, 40, 100, 80]
    if format_ == "coco":
        coco(tmp_path / "l.json", {"a.png": [(box, "pool")]}, image={"width": 512, "height": 512})
    elif format_ == "voc":
        voc(tmp_path / "a.xml", box, head="<size><width>512</width><height>512</height></size>")
    else:
        header = "filename,width,height,class,xmin,ymin,xmax,ymax"
        put(tmp_path / "l.csv", f"{header}\na.png,512,512,pool,20,40,100,80")
    found, notes = read(tmp_path)
    assert found == ONE
    assert "is 256 x 256, not 512 x 512" in notes


@pytest.mark.parametrize(
    ("database", "written"),
    [
        ("Unknown", BOX),
        ("DIOR", BOX),
        ("The VOC2007 Database", [11, 21, 50, 40]),
        ("roboflow.com", [11, 21, 51, 41]),
    ],
)
def test_voc_corners_start_where_their_source_starts_them(tmp_path, database, written):
    pictures(tmp_path, "a.png")
    voc(tmp_path / "a.xml", written, head=f"<source><database>{database}</database></source>")
    assert read(tmp_path) == (ONE, "")


def test_every_files_labels_are_kept_and_each_object_once(tmp_path):
    pictures(tmp_path, "a.png", "b.png")
    car, boat = [60, 60, 70, 70], [80, 80, 90, 90]
    coco(tmp_path / "instances.json", {"a.png": POOL})
    coco(tmp_path / "cars.json", {"a.png": [(car, "car"), ([11, 21, 50, 40], "Boat")]})
    voc(tmp_path / "a.xml", boat, "boat")
    put(tmp_path / "more.csv", "image,x1,y1,x2,y2,label\na.png,60,61,70,70,car")
    found, notes = read(tmp_path)
    expected = [("boat", [11, 21, 50, 40]), ("boat", boat), ("car", car), ("pool", BOX)]
    assert [label[1:] for label in found] == expected
    assert "two files both have, used once: 1." in notes
    assert "no label is theirs: 1 (b.png)" in notes


def test_an_unlabelled_copy_is_not_background(tmp_path):
    pictures(tmp_path, "images/a.png", "images/empty.png")
    shutil.copy(tmp_path / "images/a.png", tmp_path / "images/z.png")
    put(tmp_path / "labels/a.txt", ROW)
    split = read_split(tmp_path, "all")
    assert [sample.name for sample in split.samples] == ["a.png", "empty.png"]
    assert split.notes == ["Unlabelled copies of a labelled image, left out: 1 (z.png)."]


@pytest.mark.parametrize("prefix", ["", "C:\\survey\\", "/home/me/survey/"])
@pytest.mark.parametrize(("here", "gone"), [("flight1", "flight2"), ("north", "south")])
def test_a_missing_images_boxes_do_not_move_to_its_namesake(tmp_path, prefix, here, gone):
    pictures(tmp_path, f"{here}/DJI_1.png", f"{here}/DJI_2.png")
    images = {f"{prefix}{gone}/DJI_1.png": [(BOX, "car")], f"{prefix}{here}/DJI_2.png": POOL}
    found, notes = read(coco(tmp_path / "l.json", images))
    assert found == [("DJI_2.png", "pool", BOX)]
    assert f"{gone}/DJI_1.png" in notes


@pytest.mark.parametrize("format_", ["coco", "voc", "yolo"])
def test_each_flights_labels_stay_in_its_folder(tmp_path, format_):
    pictures(tmp_path, "flight1/a.png", "flight1/b.png")
    for flight, stem in (("flight1", "a"), ("flight2", "b")):
        if format_ == "coco":
            coco(tmp_path / flight / "l.json", {f"{stem}.png": POOL})
        elif format_ == "voc":
            voc(tmp_path / "Annotations" / flight / f"{stem}.xml")
        else:
            put(tmp_path / "labels" / flight / f"{stem}.txt", ROW)
            put(tmp_path / "classes.txt", "pool")
    found, notes = read(tmp_path)
    assert found == ONE
    assert "images are missing" in notes


@pytest.mark.parametrize(
    "text",
    [
        "image_path,xmin,ymin,xmax,ymax,label\na.png,10,20,50,40.5,=pool\nb.png,0,0,0,0,Tree",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,100,100,=pool,10,20,50,40.5",
        "image,label,score,x1,y1,x2,y2,objectness\n./a.png,'=pool,0.9,10.0,20.0,50.0,40.5,1",
        "image,label,xmin,ymin,xmax,ymax,width,height\na.png,=pool,10,20,50,40.5,40,20.5",
        "\ufeffsep=;\r\nPools;;\r\n\r\nImage; X Min;Y Min;X Max;Y Max;Label;\r\n"
        "a.png;10;20,0;50;40,5;=pool;\r\n;;;;;;\r\n",
        'image\tclass\tclass_name\txmin\tymin\txmax\tymax\ra.png\t1\t"=pool"\t1E+01\t20\t50\t40.5',
        'image,xmin,ymin,xmax,ymax,label\nC:\\data\\a.png,10,20,50,"40,5",=pool\nb.png,,,,,',
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na,=pool,0.1,0.5,0.2,0.405",
    ],
)
def test_csv_as_tools_and_spreadsheets_save_it(tmp_path, text):
    pictures(tmp_path, "a.png", "b.png")
    (tmp_path / "l.csv").write_bytes(text.encode())
    assert read(tmp_path / "l.csv") == ([("a.png", "=pool", [10, 20, 50, 40.5])], "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.png,1,2,3,4,pool", "needs a header"),
        ("image,xmin,ymin,xmax,ymax\na.png,1,2,3,4", "no column named label"),
        ("image;xmin;ymin;xmax;ymax;label\na.png;1;2;1.234;4;pool", "1.234, which may be"),
        ("image,xmin,ymin,xmax,ymax,label\na.png,1,5,2,3,4,pool", "line 2: it has more cells"),
        ("image,xmin,ymin,xmax,ymax,label\na.png,1,nan,3,4,pool", "ymin is 'nan'"),
    ],
)
def test_a_doubtful_csv_is_refused(tmp_path, text, message):
    pictures(tmp_path, "a.png")
    with pytest.raises(HyrsError, match=message):
        read(put(tmp_path / "l.csv", text))


def test_damaged_files_are_named_and_the_rest_opens(tmp_path):
    names = ["a.png", "blank.png", "cut.jpg", "cut2.png", "text.png"]
    pictures(tmp_path / "JPEGImages", *names)
    for name in names:
        voc(tmp_path / f"Annotations/{name[:-4]}.xml", ["", 1, 9, 9] if "blank" in name else BOX)
    for path in (tmp_path / "JPEGImages").glob("cut*"):
        path.write_bytes(path.read_bytes()[:3000])
    put(tmp_path / "JPEGImages/text.png", "not a picture")
    found, notes = read(tmp_path)
    assert found == ONE
    assert "cannot be read: 4 (" in notes
    assert all(name in notes for name in ("blank.xml, object 1", "cut.jpg", "cut2.png"))


def test_labels_are_offered_only_where_they_fit(tmp_path):
    pictures(tmp_path, "train/a.png", "val/b.png", "val/c.png")
    put(tmp_path / "meta.json", json.dumps({"camera": "x"}))
    put(tmp_path / "found.csv", "image,label,score,x1,y1,x2,y2\ntrain/a.png,pool,1,1,1,9,9")
    coco(tmp_path / "other.json", {"elsewhere.png": POOL})
    assert find_labels(tmp_path) is None
    coco(tmp_path / "l.json", {"train/a.png": POOL, "val/b.png": POOL})
    assert find_labels(tmp_path) == Offer(("COCO",), 2, ("train", "val"))
    assert all(name in read(tmp_path)[1] for name in ("meta.json", "found.csv", "elsewhere.png"))


def test_photographs_and_their_labels_need_no_gis_package(tmp_path):
    pictures(tmp_path, "a.jpg", "b.jpg")
    coco(tmp_path / "l.json", {"a.jpg": POOL, "b.jpg": POOL})
    program = (
        "import sys, pathlib\n"
        "sys.modules.update(dict.fromkeys(['rasterio', 'shapely', 'pyogrio', 'pyproj', 'torch']))\n"
        "from hyrs.data.labels import exchange, layouts, record\n"
        "folder = pathlib.Path(sys.argv[1])\n"
        "record.write_record(folder / 'm', layouts.read_split(folder, 'train').samples)\n"
        "assert len(layouts.read_split(folder, 'val', model=folder / 'm').samples) == 1"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)


@pytest.mark.parametrize(
    ("name", "text"),
    [("runs/args.yaml", "names: {a: [1]}"), ("roads.geojson", ""), ("x.csv", "x1,y1,x2,y2")],
)
def test_a_stray_broken_file_is_named_and_stops_nothing(tmp_path, name, text):
    pictures(tmp_path, "a.png")
    coco(tmp_path / "l.json", {"a.png": POOL})
    put(tmp_path / name, text)
    found, notes = read(tmp_path)
    assert found == ONE
    assert name in notes


def test_a_yaml_reads_its_own_data_set_wherever_that_is(tmp_path):
    for folder, stem in (("mine", "a"), ("configs/other", "b")):
        pictures(tmp_path / folder, f"images/{stem}.png")
        put(tmp_path / folder / f"labels/{stem}.txt", ROW)
    card = put(tmp_path / "configs/d.yaml", "path: ../mine\ntrain: images\nnames: [pool]")
    assert read(card) == (ONE, "Labelled images that the YAML does not list: 1 (b.png).")


def test_a_copy_of_the_same_name_takes_no_label_away(tmp_path):
    pictures(tmp_path, "voc/a.jpg", "voc/a.png", "coco/tiles/a.png")
    voc(tmp_path / "voc/a.xml", head="<filename>old name.png</filename>")
    shutil.copytree(tmp_path / "coco/tiles", tmp_path / "coco/backup")
    coco(tmp_path / "coco/l.json", {"a.png": POOL})
    assert read(tmp_path / "voc")[0] == read(tmp_path / "coco")[0] == ONE


def test_one_image_under_two_spellings_of_its_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pictures(tmp_path, "d/a.png")
    coco(tmp_path / "d/l.json", {str(tmp_path / "d/a.png"): POOL})
    coco(tmp_path / "d/more/l.json", {"../a.png": [([1, 1, 9, 9], "car")]})
    split = read_split(Path("d"), "all")
    assert ([s.labels.names for s in split.samples], split.notes) == ([("pool", "car")], [])
