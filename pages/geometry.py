"""δ-hyperbolicity of the current run's embeddings (Table I), beside that of noise."""

import streamlit as st

from hyrs.analysis import tables
from hyrs.analysis.decide import Thresholds, decide
from hyrs.figures.scores import hyperbolicity_chart
from hyrs.geometry.hyperbolicity import SAMPLE
from ui import charts, navigation, workspace

MIN_POINTS = 10

navigation.heading("geometry")
space = workspace.current()
run, decision = space.run, decide(space.run, Thresholds())
groups = {
    "Detections": decision.detected,
    "Known detections": decision.known,
    "Unknown detections": decision.unknown,
    "All proposals": decision.label >= 0,
}
group = st.selectbox("Embeddings of", groups, key="points", bind="query-params", width=300)
points = run.embedding[groups[group]]
if len(points) < MIN_POINTS:
    st.info(f"This needs {MIN_POINTS} points or more. Take all proposals, or open more imagery.")
    st.stop()

table = st.cache_data(max_entries=16, show_spinner="Measuring")(tables.hyperbolicity_table)(points)
for column, name in zip(st.columns(3), table.columns[1:], strict=True):
    with column:
        charts.show(hyperbolicity_chart(table, name), space, f"geometry-{name}", 200, points=group)
means = table.groupby("Points", sort=False).mean()
st.table(means.map("{:.3f}".format))
st.caption(
    f"{space.caption} Mean and range of 5 samples of {min(SAMPLE, len(points))} embeddings, by "
    "Euclidean distance before the map to the ball, with detections at the default thresholds. "
    "A δ of 0 is a tree. Noise of the same size and dimension scores low too, so only a δ well "
    "below the noise's is evidence of a hierarchy. "
    f"The curvature is Eq. 12 on Khrulkov's δ; this model was trained with {run.curvature}."
)
charts.table_downloads(means.reset_index(), "table1")
st.markdown("**Published** (Table I), on the features of other networks")
st.dataframe(tables.published(1), hide_index=True)
