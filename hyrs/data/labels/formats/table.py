"""Boxes in CSV, as DeepForest, TensorFlow, HyRS and spreadsheets save it."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from hyrs.data.labels.boxes import PLAIN, Labels
from hyrs.data.labels.formats.entry import (
    SHARES,
    Entry,
    Listed,
    class_field,
    decode_text,
    field_key,
    read_bytes,
)
from hyrs.data.labels.formats.source import Source, start_of
from hyrs.data.labels.notes import DETECTIONS
from hyrs.errors import HyrsError

SUFFIXES = (".csv", ".tsv")
IMAGE = ("image", "imagepath", "filename", "imagename", "filepath", "file", "path", "imageid")
CORNERS = (("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"))
SCORE = ("score", "confidence", "conf")
TITLE_ROWS = 20  # The most that may stand above the header.
GUARD = re.compile(r"^'(?=[=+\-@])")  # Keeps a spreadsheet from taking a name for a formula.
EITHER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # As 1,234 may be thousands or a decimal.
NUMBERS = {
    mark: re.compile(
        rf"[-+]?(\d*|\d{{1,3}}([{other}' \xa0\u202f]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def found_in(source: Source) -> list[Entry]:
    found = []
    for file in source.files(*SUFFIXES):
        if not source.named:
            header = _header(start_of(file).decode("utf-8", "replace").replace("\0", ""))
            if header is None:
                source.notes.count("Tables left out for having no columns of boxes", file.name)
                continue
            if any(key in header[2] for key in SCORE):
                source.notes.count(DETECTIONS, file.name)
                continue
        found += source.entries(file, decode(read_bytes(file), file))
    return found


def decode(data: bytes, name: object) -> list[Listed]:
    """Each image's rows. A row with a name and no box is an image with no objects."""
    content = decode_text(data, name)
    if (header := _header(content)) is None:
        raise HyrsError(
            f"{name} needs a header with the columns image, xmin, ymin, xmax, ymax and label. "
            "The corners may also be called x1, y1, x2 and y2."
        )
    delimiter, above, keys = header
    lines, columns = _columns(content, delimiter, above, keys, name)
    image, score = (next((k for k in group if k in columns), None) for group in (IMAGE, SCORE))
    label = class_field(columns, ("name",))
    if image is None or label is None:
        raise HyrsError(f"{name} has no column named {'label' if image else 'image'}. Add one.")
    corners = next(group for group in CORNERS if set(group) <= columns.keys())
    sides = ("width", "height") if {"width", "height"} <= columns.keys() else ()
    numeric = [*corners, *([score] if score else [])]
    if twice := [key for key in (image, label, *numeric) if keys.count(key) > 1]:
        raise HyrsError(f"{name} has two columns named {twice[0]}. Remove one.")
    mark = _decimal_mark((cell for key in numeric for cell in columns[key]), delimiter, name)

    rows: dict[str, list[tuple[list[float], str, list[float]]]] = defaultdict(list)
    faults: dict[str, str] = {}
    for row, line in enumerate(lines):
        file_name, called = columns[image][row], GUARD.sub("", columns[label][row])
        cells, where = [columns[key][row] for key in numeric], f"{name}, line {line}"
        if not file_name:
            raise HyrsError(f"{where}: it names no image. Fill it in, or delete the row.")
        values, boxes = [_number(cell, mark) for cell in cells], rows[file_name]
        if not (called or any(cells)) or values[:4] == [0] * 4:
            continue
        if columns[""][row]:
            faults.setdefault(file_name, f"{where}: it has more cells than the header.")
        elif wrong := [k for k, v in zip(numeric, values, strict=True) if not math.isfinite(v)]:
            cell = columns[wrong[0]][row][:40]
            faults.setdefault(file_name, f"{where}: {wrong[0]} is {cell!r}, not a number.")
        elif not called:
            faults.setdefault(file_name, f"{where}: its {label} is empty. Name it.")
        else:
            boxes.append((values, called, [_number(columns[key][row], mark) for key in sides]))
    reach = [max(values[:4]) for boxes in rows.values() for values, _, _ in boxes]
    return [
        Listed(
            file_name,
            SHARES if reach and max(reach) <= 1.01 else _image_size(boxes),
            Labels.of((values[:4], called, PLAIN) for values, called, _ in boxes),
            scores=[values[4] for values, _, _ in boxes] if score else (),
            fault=faults.get(file_name, ""),
        )
        for file_name, boxes in rows.items()
    ]


def _header(content: str) -> tuple[str, int, list[str]] | None:
    """The delimiter, the number of the line that names the corners, and its fields."""
    for number, line in enumerate(islice(io.StringIO(content, newline=""), TITLE_ROWS), start=1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            keys = [field_key(re.sub(r"\(.*\)", "", cell)) for cell in cells]  # As in xmin (px).
            if any(set(group) <= set(keys) for group in CORNERS):
                return delimiter, number, keys
    return None


def _columns(
    content: str, delimiter: str, above: int, keys: list[str], name: object
) -> tuple[list[int], dict[str, Sequence[str]]]:
    """Each row's line, and the cells by field. The field "" has what lies beyond the header."""
    body = islice(io.StringIO(content, newline=""), above, None)
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True)
    lines, rows, width = [], [], len(keys)
    corner = next(keys.index(group[0]) for group in CORNERS if group[0] in keys)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells] + [""] * (width - len(cells))
            is_header = cells[corner][:1] in "xX" and field_key(cells[corner]) == keys[corner]
            if any(cells) and not is_header:  # Files that were joined repeat their header.
                lines.append(above + reader.line_num)
                rows.append([*cells[:width], "".join(cells[width:])])
    except csv.Error as error:
        raise HyrsError(f"{name}, line {above + reader.line_num}: {error}.") from error
    return lines, {key: [row[index] for row in rows] for index, key in enumerate([*keys, ""])}


def _decimal_mark(cells: Iterable[str], delimiter: str, name: object) -> str:
    """One for the file, shown by the numbers that can be read in one way only."""
    shown, doubtful = set[str](), []
    for cell in cells:
        if EITHER.fullmatch(cell):
            doubtful.append(cell)
        elif not cell.isdecimal():
            marks = [mark for mark, form in NUMBERS.items() if form.fullmatch(cell.lower())]
            shown.update(marks if len(marks) == 1 else ())
    if len(shown) == 1:
        return shown.pop()
    if not shown and all("." in cell and delimiter != ";" for cell in doubtful):
        return "."
    cause = "has both decimal points and decimal commas"
    cause = cause if shown else f"has {doubtful[0]}, which may be a decimal or thousands"
    raise HyrsError(f"{name} {cause}. Save it with decimal points and no thousands separator.")


def _number(cell: str, mark: str) -> float:
    """NaN if it is none."""
    try:
        if cell.isdecimal():
            return float(cell)
        if NUMBERS[mark].fullmatch(cell := cell.lower()):
            return float(re.sub(rf"[^\de+{mark}-]", "", cell).replace(mark, "."))
    except ValueError:
        pass
    return math.nan


def _image_size(boxes: Sequence[tuple[list[float], str, list[float]]]) -> tuple[int, int]:
    """TensorFlow's width and height are the image's. In other tables they are the box's."""
    sizes = {tuple(size) for _, _, size in boxes}
    if len(sizes) != 1 or not (size := sizes.pop()) or not math.isfinite(sum(size)):
        return 0, 0
    x1, y1, x2, y2 = boxes[0][0][:4]
    of_box = abs(x2 - x1 - size[0]) <= 1 and abs(y2 - y1 - size[1]) <= 1
    return (0, 0) if of_box else (round(size[0]), round(size[1]))
