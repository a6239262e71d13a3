"""One colour and one marker per class, everywhere. Hues follow Okabe-Ito and Paul Tol."""

from collections.abc import Sequence

from hyrs.analysis.decide import BACKGROUND
from hyrs.data.formats import nwpu
from hyrs.data.labels import UNKNOWN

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
)


def class_style(name: str, classes: Sequence[str]) -> tuple[str, int]:
    """A colour and a marker index. The marker tells apart what colour vision may not."""
    if name in (UNKNOWN, BACKGROUND):
        return NOVEL if name == UNKNOWN else NEUTRAL, 0
    order = list(dict.fromkeys([*nwpu.CLASSES, *classes, name]))
    index = order.index(name)
    return PALETTE[index % len(PALETTE)], 1 + index + index // len(PALETTE)
