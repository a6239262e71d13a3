"""One colour and one marker per class, everywhere. Most hues are Okabe-Ito's and Paul Tol's.

A box's outline says whether it is known, unknown or a label; its tag and fill give its class.
"""

from collections.abc import Sequence

from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN
from hyrs.data.labels.formats import nwpu

KNOWN = "#F28E00"
NOVEL = "#E6199B"
LABELLED = "#00C27A"
NEUTRAL = "#9AA0A6"
GUIDE = "#70757A"
PALETTE = (
    "#0072B2",
    "#56B4E9",
    "#009E73",
    "#E69F00",
    "#D55E00",
    "#6F5BD0",
    "#999933",
    "#8C510A",
    "#DDCC77",
    "#882255",
    "#17BECF",
    "#332288",
    "#EE8866",
    "#117733",
    "#BBCC33",
    "#CC79A7",
)


def class_style(name: str, classes: Sequence[str]) -> tuple[str, int]:
    """A colour and a marker index. The marker tells apart what colour vision may not."""
    if name in (UNKNOWN, BACKGROUND):
        return NOVEL if name == UNKNOWN else NEUTRAL, 0
    order = list(dict.fromkeys([*nwpu.CLASSES, *classes, name]))
    index = order.index(name)
    return PALETTE[index % len(PALETTE)], 1 + index + index // len(PALETTE)
