import pytest

from hyrs.data.labels.formats import dota, nwpu, voc
from hyrs.data.labels.layouts import read_split
from hyrs.data.labels.protocol import BUILT_IN, read_protocol
from hyrs.errors import HyrsError
from tests.helpers import as_nwpu, write_toy_set

VOC = (
    "<annotation><object><name>{}</name>{}<bndbox><xmin>{}</xmin><ymin>5</ymin>"
    "<xmax>90</xmax><ymax>30</ymax></bndbox></object></annotation>"
).format


def read(reader, tmp_path, text):
    (tmp_path / "labels").write_bytes(text.encode())
    return reader.read_labels(tmp_path / "labels")


@pytest.mark.parametrize(
    ("reader", "text", "difficult"),
    [
        (nwpu, "(72,5),(90,30),2\n", False),
        (nwpu, "\ufeff\r\n( 72,  5),( 90, 30),2 \r\n\r\n", False),
        (dota, "72 5 90 9 88 30 74 28 ship 0", False),
        (dota, "imagesource:GoogleEarth\r\ngsd:null\r\n72.0 5.0 90 9 88 30 74 28 Ship 2\r\n", True),
        (voc, VOC("ship", "<difficult>1</difficult>", 72), True),
        (voc, VOC(" Ship ", "", "72.0"), False),
    ],
)
def test_files_as_they_are_really_saved(tmp_path, reader, text, difficult):
    labels = read(reader, tmp_path, text)
    assert labels.boxes_xyxy.tolist() == [[72, 5, 90, 30]]
    assert (labels.names, labels.difficult.tolist()) == (("ship",), [difficult])


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (nwpu, "\n(1,2),(3,4),11", "line 2"),
        (nwpu, "(1 2,2),(30,4),1", "line 1"),
        (dota, "1 2 3 4 ship 0", "line 1"),
        (dota, "nan 5 90 9 88 30 74 28 ship 0", "line 1"),
        (voc, VOC("ship", "", "7,2"), "object 1"),
        (voc, "<annotation>", "not readable XML"),
    ],
)
def test_bad_labels_name_their_place(tmp_path, reader, text, message):
    with pytest.raises(HyrsError, match=message):
        read(reader, tmp_path, text)


def test_missing_images_and_repaired_boxes_are_counted(tmp_path):
    write_toy_set(tmp_path, as_nwpu, ["ship"], train=0, val=1)
    (tmp_path / nwpu.LABELS / "001.txt").write_text(
        "(5,5),(5,9),1\n(150,9),(900,20),2\n(1,1),(9,9),3"
    )
    split = read_split(tmp_path, "val")
    assert split.samples[0].labels.boxes_xyxy.tolist() == [[150, 9, 168, 20], [1, 1, 9, 9]]
    assert "129 of 130" in split.notes[0]
    assert split.notes[1].endswith(": 2.")


def test_a_folder_that_is_no_data_set(tmp_path):
    with pytest.raises(HyrsError, match="hyrs download nwpu"):
        read_split(tmp_path, "val")


def test_the_nwpu_splits_are_disjoint():
    stems = [nwpu.split_stems(split) for split in ("train", "val", "test")]
    assert list(map(len, stems)) == [390, 130, 130]
    assert len(set().union(*stems)) == 650


@pytest.mark.parametrize("name", [path.stem for path in BUILT_IN.glob("*.toml")])
def test_a_protocols_name_gives_its_task_sizes(name):
    assert "+".join(str(len(task)) for task in read_protocol(name).tasks) == name.split("-")[1]


@pytest.mark.parametrize(
    "text", ["", "tasks = [", 'tasks = ["a"]', 'tasks = [["a"], ["A"]]', 'tasks = [["unknown"]]']
)
def test_bad_protocols(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(HyrsError, match=r"mine\.toml"):
        read_protocol(str(tmp_path / "mine.toml"))


@pytest.mark.parametrize(("folder", "protocol"), [("dior", "dior-16+4"), ("dota", "dota-8+8")])
def test_real_class_names_are_in_their_protocols(real_folder, folder, protocol):
    classes = [name for task in read_protocol(protocol).tasks for name in task]
    samples = read_split(real_folder(folder), "all").samples
    names = {name for sample in samples for name in sample.labels.renamed(classes).names}
    assert names
    assert names <= set(classes)
