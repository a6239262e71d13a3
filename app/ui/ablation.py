"""The parts of the pages that compare variants."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

from hyrs.analysis import tables
from hyrs.analysis.comparison import Budget, at_thresholds, ranked_output
from hyrs.analysis.formatting import format_metric
from hyrs.analysis.metrics import BUDGETS
from hyrs.analysis.objects import found_only_by, inspection_table
from hyrs.analysis.run import NO_MATCH
from hyrs.analysis.separation import CUES, roc_by_cue
from hyrs.analysis.trainings import training_of
from hyrs.config import FULL
from hyrs.figures import embedding, scores
from hyrs.figures.decisions import drawn_on
from hyrs.figures.disk import DiskView, disk_chart
from hyrs.paths import model_dir
from hyrs.rules import Thresholds
from ui import charts, gallery, picker, sidebar
from ui.text import plain
from ui.workspace import Workspace

MAX_POINTS = 1000
NEEDS_LABELS = "This needs labelled imagery, such as NWPU or a data set of your own."
Pair = tuple[Workspace, Workspace]


def side_by_side(space: Workspace, panel: str) -> None:
    """The sidebar's head on the left and another on the right, at one operating point."""
    controls = st.columns(3, gap="medium")
    boxes = controls[0].selectbox(
        "Unknown boxes an image, for both", BUDGETS, key="boxes", bind="query-params"
    )
    titles = {tables.variant_title(name, space.run): name for name in sidebar.ABLATIONS.values()}
    other = controls[2].selectbox("Compare with", titles, key="compare", bind="query-params")
    if panel == "Detections":
        space = replace(picker.with_pixels(space), variant=space.variant)
    pair = space, replace(space, variant=titles[other])
    budget = Budget.of(space.detected.runs[FULL], space.thresholds, boxes)
    st.caption(plain(f"{charts.subject(space)} {budget}"))
    for column, mine in zip(st.columns(2, gap="large"), pair, strict=True):
        with column:
            st.markdown(f"##### {_title(mine)}")
            if mine.run.labelled:
                values = budget.metrics(mine.run)
                charts.metrics_row(values, list(values))
    if panel == "Detections":
        with controls[1]:
            image = _chosen_image(space)
        _detections(pair, budget, image)
    else:
        {"Disk": _disks, "Radius": _radii, "Found by one only": _found_only}[panel](pair, budget)


def table_five(space: Workspace, metrics: Sequence[str]) -> None:
    """The variants' metrics with bootstrap intervals, above the paper's own."""
    if not space.run.labelled:
        st.info(NEEDS_LABELS)
        return
    table = tables.ablation_table(space.detected.runs, space.thresholds)
    if not (metrics := tables.defined_in(table, metrics)):
        shared = "labelled objects of the model's classes"
        st.info(f"These images have no {shared if len(table) else 'labelled objects'} to score.")
        return
    note = f"{ranked_output(space.run, space.thresholds)} {tables.INTERVALS}"
    panels = [scores.ablation_chart(table, metric, note) for metric in metrics[:3]]
    for column, chart in zip(st.columns(3), panels, strict=False):
        with column:
            charts.draw(chart, f"ablation-{chart.title}", 200)
    settings = replace(space, thresholds=space.thresholds.ranked()).settings
    settings = settings | {"variant": list(table["Variant"].unique())}
    charts.figure_footer(panels, "ablation", settings, charts.subject(space))

    st.markdown("**Measured**")
    charts.show_table(printable := tables.printable_ablation(table, metrics))
    reference = plain(table["Variant"].iloc[0])
    st.markdown(f"**Change from “{reference}”**. An interval that spans 0 shows no effect.")
    charts.show_table(tables.printable_ablation(table, metrics, change=True))
    charts.table_downloads(table, printable, f"{charts.subject(space)} {note}", "table5")
    seeds(space)
    theirs = tables.published(5)
    st.markdown("**Published** (Table V), on another split and with another backbone")
    rows = theirs[theirs["Variant"].isin(table["Variant"])].dropna(axis=1)
    cells = {
        name: [format_metric(name, value) for value in rows[name]] for name in rows.columns[1:]
    }
    charts.show_table(rows.assign(**cells))


def seeds(space: Workspace) -> None:
    """If the model was trained with several."""
    if (training := training_of(folder := model_dir(space.model))).seeds > 1:
        st.markdown(f"**Over {training.seeds} seeds**")
        charts.show_table(printable := tables.seed_table(folder))
        st.caption(plain(tables.SEEDS))
        charts.table_downloads(training.spread(), printable, tables.SEEDS, "seeds")


def cues(space: Workspace) -> None:
    run = space.run
    left, right = st.columns(2, gap="large")
    with left:
        if run.labelled and (curves := roc_by_cue(run)):
            charts.draw(chart := scores.roc_chart(curves), "cues", 400)
            charts.figure_footer([chart], "cues", space.settings, charts.subject(space))
        else:
            st.info("AUROC needs labels of both known and unknown classes, as NWPU has for nwpu-8.")
    with right:
        cue = st.selectbox("Rank the unknowns by", CUES, key="cue", bind="query-params")
        rows, values = np.flatnonzero(space.decision.unknown), CUES[cue](run)
        rows = rows[np.argsort(-values[rows], kind="stable")]
        note = (
            f"{at_thresholds(run, space.thresholds)} Under each crop is its cue, which for the "
            "radius and the probability is 1 minus that."
        )
        if run.labelled and len(rows):
            hits = (run.truth.unknown[rows[:100]] != NO_MATCH).sum()
            note += f" {hits} of the first {len(rows[:100])} are labelled unknown objects."
        st.caption(plain(note))
        if len(rows):
            table = partial(inspection_table, run, space.decision, rows)
            page = gallery.page_of(rows, "unknowns", lambda: table().assign(cue=values[rows]))
            gallery.show_rows(space, rows[page], replace(space.decision, score=values))


def _title(space: Workspace) -> str:
    return tables.variant_title(space.variant, space.run)


def _settings(pair: Pair, budget: Budget) -> dict[str, object]:
    variants = [space.variant for space in pair]
    return pair[0].settings | {"variant": variants, "operating point": str(budget)}


def _chosen_image(space: Workspace) -> int | None:
    order = gallery.viewable(replace(space, variant=FULL, thresholds=Thresholds()))
    names = {space.run.images[index].name: index for index in order}
    return names.get(st.selectbox("Image", names, key="pictured", bind="query-params"))


def _detections(pair: Pair, budget: Budget, image: int | None) -> None:
    if image is None:
        st.info(gallery.NO_PIXELS)
        return
    name = pair[0].run.images[image].name
    scene = pair[0].imagery.scene(name)
    drawn = [drawn_on(scene, space.run, budget.decide(space.run), image) for space in pair]
    for column, picture in zip(st.columns(2, gap="large"), drawn, strict=True):
        column.image(gallery.jpeg(picture), width="stretch")
    grid = {_title(space): [picture] for space, picture in zip(pair, drawn, strict=True)}
    note, settings = f"{charts.subject(pair[0])} {budget}", _settings(pair, budget)

    def render(suffix: str) -> bytes:
        from hyrs.figures.static import export_pictures  # matplotlib is slow to import.

        return export_pictures(grid, note, suffix, settings | {"image": name})

    charts.export_menu(render, "fig4", ("pdf", "svg", "png"))


def _disks(pair: Pair, budget: Budget) -> None:
    view = DiskView("True class" if pair[0].run.labelled else "Prediction", limit=MAX_POINTS)
    rows, decisions = np.arange(len(pair[0].run)), [budget.decide(space.run) for space in pair]
    disks = [
        disk_chart(space.run, decision, budget.radius, rows, _title(space), view)
        for space, decision in zip(pair, decisions, strict=True)
    ]
    charts.shared_legend(disks)
    for side, column in enumerate(st.columns(2, gap="large")):
        with column:
            picked = charts.pick(disks[side], pair[side], f"disk-{side}", 420, legend=False)
            gallery.show_pages(pair[side], picked, f"selection-{side}", decisions[side], 4)
    charts.figure_footer(disks, "fig3-disk", _settings(pair, budget), charts.subject(pair[0]))


def _radii(pair: Pair, budget: Budget) -> None:
    panels = [(_title(space), space.run, budget.decide(space.run)) for space in pair]
    histograms = embedding.radius_charts(panels, budget.radius)
    for side, column in enumerate(st.columns(2, gap="large")):
        with column:
            charts.draw(histograms[side], f"radius-{side}")
    charts.figure_footer(
        histograms, "fig3-radius", _settings(pair, budget), charts.subject(pair[0])
    )


def _found_only(pair: Pair, budget: Budget) -> None:
    sides = [(space.run, budget.decide(space.run)) for space in pair]
    for side, column in enumerate(st.columns(2, gap="large")):
        only, (run, decision) = found_only_by(sides[side], sides[1 - side]), sides[side]
        unknown, things = decision.unknown[only].sum(), "objects" if run.labelled else "boxes"
        with column:
            counts = f"{unknown} unknown and {len(only) - unknown} known"
            st.markdown(f"**Only this one finds {counts} {things}**")
            gallery.show_pages(pair[side], only, f"found-only-{side}", decision)
