"""A checked count in words, and on one page of PDF."""

import io
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from hyrs.analysis.estimates import FEWEST_CELLS, FEWEST_HOLDING, Interval
from hyrs.figures import colours, fonts, overview
from hyrs.figures.pictures import palette_order, shortened
from hyrs.project.survey import Count, Plan, Survey

PAGE = (595, 842)  # A4, in points, which is the unit of every place below.
LEFT, RIGHT, TOP, BOTTOM = 46, 549, 790, 40
ROW, LINE = 14, 10.5
COLUMNS = (212, 266, 338, 414, 490, RIGHT)  # Right edges, after the class.
NAME = 122  # A longer name gets a line of its own, in a table of up to ROOMY classes.
ROOMY = 10
FAINT = "#5F6368"
NONE = "–"


def worded(counts: Sequence[Count]) -> pd.DataFrame:
    """The figures as people read them."""
    return pd.DataFrame(
        {
            "Class": count.name,
            "Detected": f"{count.detected:,}",
            "Corrected": headline(count)[0],
            "95% interval": headline(count)[1],
            "Precision, %": _share(count.precision),
            "Recall, %": _share(count.recall),
            "To halve it": f"{n:,} cell{'s' * (n != 1)}" if (n := count.cells_to_halve) else NONE,
        }
        for count in counts
    )


def headline(count: Count) -> tuple[str, str]:
    """The corrected total, and its interval."""
    return f"{count.total.value:,.0f}" if count.total else NONE, _range(count.total)


def numbers(counts: Sequence[Count]) -> pd.DataFrame:
    """The figures as a spreadsheet takes them."""
    rows = []
    for count in counts:
        row: dict[str, Any] = {"label": count.name, "detected": count.detected, "seen": count.seen}
        for name in ("total", "precision", "recall"):
            interval = getattr(count, name)
            for end, suffix in (("value", ""), ("low", "_low"), ("high", "_high")):
                row[name + suffix] = round(getattr(interval, end), 4) if interval else None
        rows.append(row | {"cells_to_halve": count.cells_to_halve})
    return pd.DataFrame(rows, dtype=object).infer_objects()


def shortfall(survey: Survey, counts: Sequence[Count]) -> str:
    """Why a class has no interval, or nothing if all have one."""
    if all(count.total for count in counts):
        return ""
    if (more := min(FEWEST_CELLS, len(survey)) - survey.checked()) > 0:
        return f"Too few cells for an interval: check at least {more} more."
    return f"A class gets an interval once {FEWEST_HOLDING} checked cells hold one of it."


def method(survey: Survey) -> list[str]:
    """How the figures were made, a paragraph at a time."""
    plan, checked = survey.plan, survey.checked()
    overlap = f" Ground that {plan.overlapped:,} of the images share with others counts once."
    reviewed = f" {plan.reviewed:,} of those boxes had already been checked or added by the user."
    repeats = f" It leaves out {plan.repeats:,} that repeat an object of another image."
    changed = (
        " The model or its thresholds have changed since. The totals still hold; precision and "
        "recall are those of the detections as they were."
    )
    return [
        f"The ground was cut into {len(survey):,} cells of about {survey.side:.0f} px a side, "
        f"leaving out what is empty.{overlap * bool(plan.overlapped)} On {plan.drawn_on} they were "
        "put in a random order, which favours cells with detections, and the first "
        f"{checked:,} were then checked in full. An object belongs to the cell that holds its "
        "centre.",
        '"Detected" is the layer as it was frozen at that draw, from the model '
        f"{shortened(Path(plan.model).name)} with the thresholds {_thresholds(plan)}."
        f"{reviewed * bool(plan.reviewed)}{repeats * bool(plan.repeats)}"
        f"{changed * survey.outdated()}",
        '"Corrected" is what was seen in the checked cells, plus a regression estimate for the '
        "others from their detections, with each checked cell weighted by one over its chance of "
        "being drawn. Precision is the share of detections that lie on an object of their class "
        "(IoU above 0.5), and recall the share of objects that have such a detection.",
        "All intervals are 95%, and allow for a clump of errors that the checked cells have not "
        "met. They cover the luck of the draw, not mistakes in checking or objects that the "
        'imagery does not show. "To halve it" is about how many more cells would halve the '
        "total's interval.",
    ]


def extent(survey: Survey) -> str:
    plan = survey.plan
    area = f", {float(f'{plan.square_km:.3g}'):,g} km²" if plan.square_km else ""
    count = len(survey.images)
    images = f"{count:,} images" if count > 1 else shortened(survey.images[0])
    hidden = plan.images - count
    without = f" Left out as empty, or lying under an earlier image: {hidden:,}." * bool(hidden)
    return f"{survey.checked():,} of {len(survey):,} cells checked, in {images}{area}.{without}"


def pdf(survey: Survey) -> bytes:
    counts, project = survey.counts(), survey.project
    layer, images = project.detections(), set(survey.images)
    order, table = palette_order(layer), layer.table
    table = table[table["label"].isin(survey.classes()) & table["image"].isin(images)]
    mapped = tuple(image for image in layer.images if image.name in images)
    cells = [survey.cell(n + 1) for n in range(survey.checked())] if survey.next_cell() else []

    page = Figure((PAGE[0] / 72, PAGE[1] / 72))
    _write(page, LEFT, TOP, project.name, 16, weight="bold")
    _write(page, LEFT, TOP - 18, f"A checked count, {date.today()}", 9, color=FAINT)
    _write(page, LEFT, TOP - 31, extent(survey))
    y = _draw_table(page, TOP - 56, counts, lambda name: colours.box_colour(name, order))
    _write(page, LEFT, y, shortfall(survey, counts), color=FAINT)
    top = _draw_method(page, method(survey)) + 30
    frame = LEFT / PAGE[0], top / PAGE[1], (RIGHT - LEFT) / PAGE[0], (y - 10 - top) / PAGE[1]
    where = overview.draw(
        page.add_axes(frame),
        replace(layer, table=table, images=mapped, classes=order),
        project.imagery.scene,
        [(cell.image, cell.shape) for cell in cells],
    )
    marked = ", and pale squares the checked cells" * bool(cells)
    caption = f"Boxes are the present layer{marked}. {where}"
    _write(page, LEFT, top - 10, caption, 7, color=FAINT)
    file = io.BytesIO()
    with mpl.rc_context({"pdf.fonttype": 42}):  # So that text can be searched and copied.
        page.savefig(file, format="pdf", dpi=240, metadata={"Title": project.name})
    return file.getvalue()


def _draw_table(
    page: Figure, y: float, counts: Sequence[Count], colour_of: Callable[[str], str]
) -> float:
    """Returns the height of the next line."""
    table = worded(counts)
    for index, (name, *values) in enumerate([table.columns, *table.to_numpy()] * bool(counts)):
        weight = "normal" if index else "bold"
        own_line = len(counts) <= ROOMY and _width(fonts.legible(name), 8) > NAME
        _write(page, LEFT + 11 * bool(index), y, name, 8, 480 if own_line else NAME, weight)
        if index:
            key = {"marker": "s", "ms": 6, "mfc": colour_of(name), "mec": FAINT, "mew": 0.4}
            _line(page, [LEFT + 3], y + 2.8, **key)
        y -= LINE * own_line
        for x, title, value in zip(COLUMNS, table.columns[1:], values, strict=True):
            strong = "bold" if title == "Corrected" else weight
            _write(page, x, y, value, 8 if index else 7, ha="right", weight=strong)
        _line(page, [LEFT, RIGHT], y - 4.2, color="#DADCE0" if index else "black", linewidth=0.5)
        y -= ROW
    return y


def _draw_method(page: Figure, paragraphs: Sequence[str]) -> float:
    """At the foot of the page. Returns the height of its heading."""
    y = float(BOTTOM)
    for paragraph in paragraphs[::-1]:
        text, letters = fonts.legible(paragraph), 130
        while max(_width(line, 7.5) for line in textwrap.wrap(text, letters)) > RIGHT - LEFT:
            letters -= 4
        for line in textwrap.wrap(text, letters)[::-1]:
            _write(page, LEFT, y, line, 7.5)
            y += LINE
        y += 3
    _write(page, LEFT, y + 2, "How it was made", 9, weight="bold")
    return y + 2


def _write(
    page: Figure,
    x: float,
    y: float,
    text: str,
    size: float = 8,
    width: float = RIGHT - LEFT,
    weight: str = "normal",
    **style: Any,
) -> None:
    """One line, which loses its middle if it is too wide."""
    weight = weight if len(fonts.families_for(text)) == 1 else "normal"  # Others may have no bold.
    shown, keep = fonts.legible(text), min(len(text), 160)
    while _width(shown, size, weight) > width:
        keep -= 1 + keep // 20
        shown = fonts.legible(f"{text[: keep - keep // 3]}…{text[len(text) - keep // 3 :]}")
    font: dict[str, Any] = {"size": size, "family": fonts.families_for(shown), "weight": weight}
    page.text(x / PAGE[0], y / PAGE[1], shown, parse_math=False, **font, **style)


def _line(page: Figure, xs: Sequence[float], y: float, **style: Any) -> None:
    page.add_artist(Line2D([x / PAGE[0] for x in xs], [y / PAGE[1]] * len(xs), **style))


def _width(text: str, size: float, weight: str = "normal") -> float:
    font = FontProperties(family=fonts.families_for(text), size=size, weight=weight)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def _range(total: Interval | None) -> str:
    if total is None:
        return "too few cells"
    return "exact" if total.low == total.high else f"{total.low:,.0f}–{total.high:,.0f}"


def _share(share: Interval | None) -> str:
    if share is None:
        return NONE
    limits = f" ({100 * share.low:.0f}–{100 * share.high:.0f})" * (share.low < share.high)
    return f"{100 * share.value:.0f}{limits}"


def _thresholds(plan: Plan) -> str:
    cuts = dict(plan.thresholds)
    own = cuts.pop("class_scores", {})
    for name in (name for name in plan.classes if name in own):
        cuts[f"score of {shortened(name)}"] = own[name]
    return ", ".join(f"{name} {value:.3g}" for name, value in cuts.items())
