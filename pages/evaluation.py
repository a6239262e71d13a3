"""Our results beside the paper's and other methods', and the errors behind them."""

import streamlit as st

from ui import ablation, charts, evaluation, heldout, methods, navigation

VIEWS = {
    "Beside the paper": evaluation.beside_the_paper,
    "Beside another method": methods.beside_ours,
    "Precision and recall": evaluation.precision_and_recall,
    "Confusion": evaluation.confusion,
    "Forgetting": evaluation.forgetting,
}

navigation.heading("evaluation")
space = heldout.current()
view = charts.view_switch(list(VIEWS), "evaluation")
if space.run.labelled or view in ("Beside the paper", "Forgetting"):
    VIEWS[view](space)
else:
    st.info(ablation.NEEDS_LABELS)
