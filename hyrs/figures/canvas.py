"""A part of an image in its own pixel coordinates, on which a drag selects a box."""

import base64
import io
from html import escape

import numpy as np
import plotly.graph_objects as go
from PIL import Image

from hyrs.data.imagery.scene import Window
from hyrs.figures.pictures import Box


def canvas(picture_url: str, window: Window, boxes: list[Box]) -> go.Figure:
    """Boxes with a name are solid, and those without are dotted."""
    x1, y1, x2, y2 = window
    placed = {"x": x1, "y": y1, "sizex": x2 - x1, "sizey": y2 - y1, "xref": "x", "yref": "y"}
    layout = {
        "height": 540,
        "margin": dict.fromkeys("lrtb", 0),
        "dragmode": "select",
        "selectdirection": "d",  # Or a thin box would select the whole width.
        "xaxis": {"range": (x1, x2), "visible": False, "constrain": "domain"},
        "yaxis": {"range": (y2, y1), "visible": False, "constrain": "domain", "scaleanchor": "x"},
        "images": [{"source": picture_url, "sizing": "stretch", "layer": "below", **placed}],
        "shapes": [
            {
                **dict(zip(("x0", "y0", "x1", "y1"), box.xyxy.tolist(), strict=True)),
                "line": {"color": box.colour, "width": 2, "dash": "solid" if box.name else "dot"},
                "label": {
                    "text": escape(box.name),
                    "textposition": "top left",
                    "yanchor": "bottom",
                    "font": {"color": "white", "size": 11, "shadow": "0 0 3px black"},
                },
            }
            for box in boxes
        ],
    }
    # plotly selects only in a chart that has a point.
    return go.Figure(go.Scatter(x=[x1], y=[y1], opacity=0, hoverinfo="none"), layout)


def data_url(pixels: np.ndarray) -> str:
    """RGB or RGBA."""
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "WEBP", quality=85, method=0)
    return f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}"
