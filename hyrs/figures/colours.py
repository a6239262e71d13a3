"""One colour and one marker per class, everywhere. Most hues are Okabe-Ito's and Paul Tol's.

Charts lie on paper and boxes on imagery, where dark colours vanish, so each has its palette.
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
BRIGHT = (
    "#FFE100",
    "#00E1FF",
    "#F28E00",
    "#5C8DFF",
    "#FF5A4E",
    "#B98CFF",
    "#B4F000",
    "#FFC2A1",
    "#F5F5F5",
    "#8CFFD9",
    "#FF2A2A",
    "#FFF58A",
    "#2F6BFF",
    "#FFB000",
    "#8A4DFF",
    "#A8DCFF",
    "#C9752B",
    "#FFB8E6",
    "#7FB800",
    "#00A5B5",
)


def class_style(name: str, classes: Sequence[str]) -> tuple[str, int]:
    """A colour and a marker index. The marker tells apart what colour vision may not."""
    if name in (UNKNOWN, BACKGROUND):
        return NOVEL if name == UNKNOWN else NEUTRAL, 0
    index = _place(name, classes)
    return PALETTE[index % len(PALETTE)], 1 + index + index // len(PALETTE)


def box_colour(name: str, classes: Sequence[str]) -> str:
    """The colour of a class on imagery."""
    if name in (UNKNOWN, BACKGROUND):
        return class_style(name, classes)[0]
    return BRIGHT[_place(name, classes) % len(BRIGHT)]


def _place(name: str, classes: Sequence[str]) -> int:
    """The shipped classes come first, so that they look the same under every model."""
    return list(dict.fromkeys([*nwpu.CLASSES, *classes, name])).index(name)
