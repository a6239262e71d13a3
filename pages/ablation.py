"""Heads trained with and without DOL and HUL, on the same proposals."""

import streamlit as st

from hyrs.analysis.tables import OPEN_WORLD_METRICS
from ui import ablation, charts, heldout, navigation, sidebar
from ui.text import plain

CUES = "Is the radius the best cue?"

navigation.heading("ablation")
view = charts.view_switch(
    ["Detections", "Disk", "Radius", "Found by one only", "Table V", CUES], "ablation"
)
if view == CUES:
    ablation.cues(heldout.current())
elif not sidebar.has_ablations():
    st.info(
        f"{plain(sidebar.model())} has no heads without DOL and HUL to compare it with. "
        f"`hyrs train --ablations` trains them. “{CUES}” needs none."
    )
    name = sidebar.OPEN_WORLD_MODEL
    st.button(f"Switch to {name}", on_click=st.session_state.update, kwargs={"model": name})
elif view == "Table V":
    ablation.table_five(heldout.current(), OPEN_WORLD_METRICS)
else:
    ablation.side_by_side(heldout.current(), view)
