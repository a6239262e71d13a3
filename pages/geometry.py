"""δ-hyperbolicity of the current run's embeddings (Table I), beside that of noise."""

from dataclasses import replace

import streamlit as st

from hyrs.analysis import tables
from hyrs.figures.scores import hyperbolicity_chart
from hyrs.geometry.hyperbolicity import DRAWS, MIN_POINTS, sample_size
from hyrs.rules import Thresholds
from ui import charts, navigation, workspace

navigation.heading("geometry")
space = replace(workspace.current(), thresholds=Thresholds())
run, decision = space.run, space.decision
groups = {
    "Detections": decision.detected,
    "Known detections": decision.known,
    "Unknown detections": decision.unknown,
    "All proposals": decision.label >= 0,
}
group = st.selectbox("Embeddings of", groups, key="points", bind="query-params", width=300)
points = run.embedding[groups[group]]
if len(points) < MIN_POINTS:
    st.info(
        f"{len(points)} points are too few for an estimate, which needs {MIN_POINTS}. "
        "Take all proposals, or open more imagery."
    )
    st.stop()

table = st.cache_data(max_entries=16, show_spinner="Measuring")(tables.hyperbolicity_table)(points)
note = (
    f"Mean and range of {DRAWS} samples of {sample_size(len(points))} of {len(points):,} points "
    f"({group.lower()}, at the default thresholds), without far outliers, by Euclidean distance "
    "before the map to the ball. A δ of 0 is a tree. Noise of the same size and dimension scores "
    "low too, so only a δ well below the noise's is evidence of a hierarchy. "
    f"The curvature is Eq. 12 on Khrulkov's δ; this model was trained with {run.curvature}."
)
panels = [replace(hyperbolicity_chart(table, name), footnote=note) for name in table.columns[1:]]
for column, chart in zip(st.columns(3), panels, strict=True):
    with column:
        charts.draw(chart, f"geometry-{chart.title}", 200)
charts.figure_footer(panels, "geometry", space.settings | {"points": group}, charts.subject(space))
charts.show_table(printable := tables.printable_hyperbolicity(table))
means = table.groupby("Points", sort=False).mean().reset_index()
charts.table_downloads(means, printable, f"{charts.subject(space)} {note}", "table1")
st.markdown("**Published** (Table I), on the features of other networks")
charts.show_table(tables.published(1).set_index("Features").map("{:.4f}".format).reset_index())
