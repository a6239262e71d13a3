"""A map of polygons, each shaded by its count."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import shapely

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHADES = ("#FDE0DD", "#FA9FB5", "#F768A1", "#C51B8A", "#7A0177")  # ColorBrewer's RdPu.
NONE = "#F7F7F7"
NAMED = 40  # With more polygons than this, their names and counts would hide the map.

Range = tuple[int, int, str, str]  # The least and the greatest count, a name and a colour.


def ranges(counts: Sequence[int] | np.ndarray) -> list[Range]:
    """Zero, then equal steps up to the greatest count."""
    step = max(1, math.ceil((most := int(max(counts, default=0))) / len(SHADES)))
    lows = range(1, most + 1, step)
    shades = np.linspace(len(SHADES) - 1, 0, len(lows)).round().astype(int)[::-1]
    found = [(0, 0, "0", NONE)]
    for low, shade in zip(lows, shades, strict=True):
        high = min(most, low + step - 1)
        found.append((low, high, f"{low:,}" + f" to {high:,}" * (high > low), SHADES[shade]))
    return found


def shades(counts: Sequence[int] | np.ndarray) -> list[str]:
    steps = ranges(counts)
    return [steps[k][3] for k in np.searchsorted([high for _, high, _, _ in steps], counts)]


def figure(
    shapes: np.ndarray, names: Sequence[str], counts: np.ndarray, covered: np.ndarray, title: str
) -> "Figure":
    """The shapes are in longitude and latitude. One that the imagery does not cover is hatched."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch
    from shapely.plotting import patch_from_polygon

    from hyrs.figures import fonts
    from hyrs.figures.pictures import shortened

    page = Figure((8, 6), dpi=200, layout="constrained")
    axes, text = page.subplots(), {"family": fonts.families_for(title + "".join(names[:NAMED]))}
    colours, is_partial = shades(counts), covered < 0.99
    for row in np.argsort(-shapely.area(shapes)):  # A small one inside a large one stays in sight.
        shape, hatch = shapely.orient_polygons(shapes[row]), "//" * bool(is_partial[row])
        axes.add_patch(patch_from_polygon(shape, fc=colours[row], ec="#555", lw=0.6, hatch=hatch))
        if len(shapes) <= NAMED:
            words = f"{fonts.legible(shortened(names[row]))}\n{counts[row]:,}"
            plate = {"fc": "white", "alpha": 0.85, "lw": 0, "boxstyle": "round,pad=0.2"}
            x, y = shape.point_on_surface().coords[0]
            axes.text(
                x, y, words, text, ha="center", va="center", size=8, bbox=plate, parse_math=False
            )
    axes.autoscale_view()
    axes.set_aspect(1 / math.cos(math.radians(np.mean(axes.get_ylim()))))
    axes.ticklabel_format(useOffset=False)
    axes.locator_params(nbins=4)
    axes.set(xlabel="Longitude", ylabel="Latitude")
    axes.set_title(fonts.legible(title), text, loc="left", wrap=True, parse_math=False)
    key = [Patch(fc=colour, ec="#555", lw=0.6, label=name) for *_, name, colour in ranges(counts)]
    if is_partial.any():
        key.append(Patch(fc="white", ec="#555", lw=0.6, hatch="//", label="Not all on the imagery"))
    axes.legend(handles=key, title="Count", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return page
