"""Heads trained with and without DOL and HUL, on the same proposals."""

import streamlit as st

from ui import ablation, charts, navigation, sidebar, workspace

navigation.heading("ablation")
if not sidebar.has_ablations():
    st.info("This model has no heads without DOL and HUL. `hyrs train --ablations` trains them.")
    name = sidebar.OPEN_WORLD_MODEL
    st.button(f"Switch to {name}", on_click=st.session_state.update, kwargs={"model": name})
    st.stop()

space = workspace.current()
st.caption(f"{space.caption} The sidebar's DOL and HUL toggles pick the head, on every page.")
view = charts.view_switch([*ablation.PANELS, "Table V", "Is the radius the best cue?"], "ablation")

if view in ablation.PANELS:
    ablation.side_by_side(space, view)
elif view != "Table V":
    ablation.cues(space)
elif space.run.labelled:
    ablation.table_five(space, ["U-Recall@100", "Unknown AP", "mAP", "U-Recall@20", "WI", "A-OSE"])
else:
    st.info("Metrics need labels. Choose NWPU or a labelled data set on Home.")
