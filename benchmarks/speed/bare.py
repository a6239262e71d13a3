"""The floor for the app: one slider and one scatter."""

import numpy as np
import plotly.graph_objects as go
import streamlit as st

x, y = np.random.default_rng(0).normal(size=(2, 3000))
stretch = st.sidebar.slider("Radius threshold", 0.0, 1.0, 0.4, 0.01)
st.plotly_chart(go.Figure(go.Scattergl(x=x * stretch, y=y, mode="markers")))
st.caption("3,000 points")
