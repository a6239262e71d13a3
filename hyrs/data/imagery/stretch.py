"""One linear map from a scene's stored values to 8 bits, set by its ground.

Clouds, glint and fill values that nobody tagged must not squeeze the ground into a few grey
levels. But ships are as much brighter than the sea as clouds are than land, so brightness alone
cannot say what to ignore. The scene is judged in small cells: a cloud is smooth or evenly bright
where an object is sharp and varied, and a sea has no contrast of its own to protect.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

PERCENTILES = 0.1, 99.9
SENTINELS = -999, -9999, -32767, -32768, -99999, -999999, -(2**31)  # Never measurements.
HUGE = 1e30  # As are the largest floats, which also stand for no data.
CELL = 8  # Samples a side.
FEWEST = 16  # Cells.
SMOOTH = 0.2  # A cell with less than this share of a detailed cell's texture is not ground.
BEYOND = 2  # Values this many times as far from black as the ground's brightest are outliers.
PLAIN = 0.3  # Ground whose cells differ by less than this share of their brightness is plain.
SPECKLE = 3  # So is grey ground, as in radar, whose cells differ by less than this times its grain.
NOISE = 1.4  # And ground whose wider bumps are less than this times its finest.
ROUGH = 0.01  # Land's bumps are at least this share of its brightness.
LAND = 0.05  # The least share of a scene that outliers cover, to be land beside dark water.
SHARP = 0.15  # An object, unlike a cloud, has a corner with this share of its contrast.
VARIED = 0.7  # And its dimmer parts have less than this share of its peak.
PLAUSIBLE = 4  # Such objects keep their detail up to this many times as bright as any ground.
BRIGHTEST = 12  # On plain ground, objects up to this many times as bright keep their detail.

Sample = tuple[np.ndarray, np.ndarray]  # [rows, columns, bands], and which pixels hold data.


@dataclass(frozen=True)
class Stretch:
    low: float
    high: float
    fills: tuple[float, ...] = ()  # A pixel with one of these in every band is empty.

    def __call__(self, bands: np.ndarray) -> np.ndarray:
        """The same for all bands, so that colours keep their balance."""
        with np.errstate(over="ignore"):
            clipped = bands.astype(np.float32).clip(self.low, self.high)
        scaled = (clipped - self.low) * (255 / ((self.high - self.low) or 1))
        return np.asarray(np.nan_to_num(scaled).round(), np.uint8)

    def is_fill(self, bands: np.ndarray) -> np.ndarray:
        return np.asarray(np.isin(bands[..., 0], self.fills) & _is_grey(bands))


def are_measurements(bands: np.ndarray) -> np.ndarray:
    """Which pixels have no NaN, infinity or customary fill value in any band."""
    return np.asarray(((np.abs(bands) < HUGE) & ~np.isin(bands, SENTINELS)).all(axis=-1))


def fit_stretch(samples: Sequence[Sample]) -> Stretch:
    pixels = np.concatenate([bands[valid] for bands, valid in samples])
    cells = np.concatenate([_cells(bands, valid) for bands, valid in samples])
    low, high = _ground_limits(cells) or np.percentile(pixels, PERCENTILES).tolist()
    if low == high:
        return Stretch(float(pixels.min()), float(pixels.max()))
    return Stretch(low, high, _fills(pixels, low, high))


def _cells(bands: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """[cells, CELL, CELL, bands]: those that are full of data."""
    rows, columns = (side // CELL for side in valid.shape)

    def cut(array: np.ndarray) -> np.ndarray:
        whole = array[: rows * CELL, : columns * CELL]
        split = whole.reshape(rows, CELL, columns, CELL, array.shape[-1]).swapaxes(1, 2)
        return split.reshape(rows * columns, CELL, CELL, array.shape[-1])

    return np.asarray(cut(bands)[cut(valid[..., None]).all(axis=(1, 2, 3))], np.float32)


def _ground_limits(cells: np.ndarray, may_be_water: bool = True) -> list[float] | None:
    """None where too little has texture for anything to be told from the ground."""
    if (
        len(cells) < FEWEST
        or np.count_nonzero(texture := np.median(_bumps(cells), axis=1)) < FEWEST
    ):
        return None
    top, bottom, level = (measure(cells, axis=(1, 2, 3)) for measure in (np.max, np.min, np.mean))
    dark = float(np.quantile(bottom[texture > 0], 0.1))
    black = min(0, 2 * dark)  # Decibels, for one, are negative.
    texture /= np.maximum(np.maximum(level, dark) - black, 1e-30)
    crisp = texture >= (much := np.quantile(texture[texture > 0], 0.75))
    ground = texture >= SMOOTH * much
    if (~ground & (level > dark + BEYOND * (_brightest(top[crisp], dark) - dark))).any():
        ground &= bottom <= np.quantile(level[crisp], 0.9)  # A cloud's haze lifts all shadows.

    bright = _brightest(top[ground], dark)
    above = top > dark + BEYOND * (bright - dark)
    kept = ~above & (bottom >= dark - (bright - dark))
    if not (ground := ground & kept).any():
        return None
    # Around an outlier, the smooth cells are its halo.
    values = cells[kept if kept.all() else ground].reshape(-1, cells.shape[-1])
    low, high = np.percentile(values[values.any(axis=1)], PERCENTILES).tolist()
    if not above.any():
        return [low, high]
    outliers, is_plain = cells[above], may_be_water and _is_plain(cells[ground], black)
    is_land = above.mean() > LAND and (is_plain or _is_rough_and_varied(outliers, black))
    if may_be_water and is_land and (land := _ground_limits(outliers, may_be_water=False)):
        return [low, max(high, land[1])]  # What was taken for the ground is dark water.
    peak = _peak_of_objects(outliers, dark, bright, is_plain)
    return [low, max(high, min(peak, black + BRIGHTEST * (bright - black)))]


def _bumps(cells: np.ndarray, lag: int = 1) -> np.ndarray:
    """[cells, places]: how far each place is from a plane, so that a gentle slope counts for
    nothing. Their median leaves out a hard edge too."""
    grey = cells.mean(axis=-1)
    down = grey[:, lag:] - grey[:, :-lag]
    return np.asarray(np.abs(down[..., lag:] - down[..., :-lag]).reshape(len(cells), -1))


def _is_rough_and_varied(cells: np.ndarray, black: float) -> bool:
    top, level = cells.max(axis=(1, 2, 3)) - black, cells.mean(axis=(1, 2, 3)) - black
    rough = level[np.median(_bumps(cells), axis=1) > ROUGH * top]
    return bool(2 * len(rough) > len(cells) and np.divide(*np.quantile(rough, [0.25, 0.75])) < 0.9)


def _peak_of_objects(outliers: np.ndarray, dark: float, bright: float, is_plain: bool) -> float:
    """How bright they are if they are things on the ground, and else how bright the ground is."""
    top = outliers.max(axis=(1, 2, 3))
    sharp = _bumps(outliers).max(axis=1) > SHARP * (top - dark)
    if not sharp.any():
        return bright
    peak, black = _brightest(top[sharp], dark), min(0, 2 * dark)
    is_varied = np.quantile(top[sharp], 0.1) - dark < VARIED * (peak - dark)
    is_real = is_varied and sharp.mean() > 0.5 and peak - black < PLAUSIBLE * (bright - black)
    return peak if is_real or is_plain else bright


def _is_plain(cells: np.ndarray, black: float) -> bool:
    """Whether they are all alike, or hold only a sensor's noise or a radar's speckle."""
    darkest, darker, lighter, lightest = np.percentile(cells.mean(axis=(1, 2, 3)), [1, 5, 95, 99])
    is_even = lightest - darkest < PLAIN * (lightest - black)
    is_noise = _bumps(cells, 3).mean() < NOISE * _bumps(cells).mean()
    grain = np.median(cells[..., 0].std(axis=(1, 2)))
    return bool(
        is_even or is_noise or (_is_grey(cells).all() and lighter - darker < SPECKLE * grain)
    )


def _brightest(tops: np.ndarray, dark: float) -> float:
    """How bright the brighter cells are, leaving out any that a gap parts from the rest."""
    heights = np.sort(tops) - dark
    start = len(heights) // 4
    lower, upper = heights[start:-1], heights[start + 1 :]
    gaps = np.flatnonzero((upper > BEYOND * lower) & (lower > 0))
    joined = heights[: start + gaps[0] + 1] if len(gaps) else heights
    return dark + float(np.quantile(joined, 0.9))


def _fills(pixels: np.ndarray, low: float, high: float) -> tuple[float, ...]:
    """Zero or far outliers that repeat in every band, with hardly a value near them. A sensor
    that saturates on a real object also records the values that lead up to its limit."""
    grey = pixels[_is_grey(pixels), 0]
    far = (grey < 2 * low - high) | (grey > 2 * high - low) | ((grey == 0) & (low > 0))
    values, counts = np.unique(grey[far], return_counts=True)
    fills = []
    for index in np.argsort(-counts)[:4]:
        value, count = float(values[index]), counts[index]
        reach = max(low - value, value - high) / 2
        near = np.count_nonzero((pixels[:, 0] > value - reach) & (pixels[:, 0] < value + reach))
        if count >= 4 and near < 1.001 * count:
            fills.append(value)
    return tuple(fills)


def _is_grey(bands: np.ndarray) -> np.ndarray:
    return np.asarray((bands == bands[..., :1]).all(axis=-1))
