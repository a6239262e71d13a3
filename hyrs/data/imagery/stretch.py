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
FEWEST = 16  # With fewer textured cells, nothing can be told from the ground.
SMOOTH = 0.2  # A cell with less than this share of a detailed cell's texture is not ground.
BEYOND = 2  # Values this many times as far from black as the ground's brightest are outliers.
PLAIN = 0.3  # Ground whose cells differ by less than this share of their brightness is plain.
SPECKLE = 3  # So is grey ground, as in radar, whose cells differ by less than this times its grain.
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


def _ground_limits(cells: np.ndarray) -> list[float] | None:
    if len(cells) < FEWEST:
        return None
    grey = cells.mean(axis=-1)
    top, bottom, level = cells.max(axis=(1, 2, 3)), cells.min(axis=(1, 2, 3)), grey.mean((1, 2))
    # The median leaves out a hard edge, and the second difference a gentle slope.
    bumps = np.abs(np.diff(np.diff(grey, axis=1), axis=2))
    texture = np.median(bumps, axis=(1, 2))
    if np.count_nonzero(texture) < FEWEST:
        return None
    dark = float(np.quantile(bottom[texture > 0], 0.1))
    black = min(0, 2 * dark)  # Decibels, for one, are negative.
    texture /= np.maximum(np.maximum(level, dark) - black, 1e-30)
    crisp = texture >= (much := np.quantile(texture[texture > 0], 0.75))
    detailed = texture >= SMOOTH * much
    if (~detailed & (level > dark + BEYOND * (_brightest(top[crisp], dark) - dark))).any():
        detailed &= bottom <= np.quantile(level[crisp], 0.9)  # A cloud's haze lifts all shadows.

    bright = _brightest(top[detailed], dark)
    kept = (top <= dark + BEYOND * (bright - dark)) & (bottom >= dark - (bright - dark))
    if not (kept & detailed).any():
        return None
    least = -np.inf
    above = ~kept & (top > bright)
    sharp = above & (bumps.max(axis=(1, 2)) > SHARP * (top - dark))
    if sharp.any():
        peak = _brightest(top[sharp], dark)
        is_varied = np.quantile(top[sharp], 0.1) - dark < VARIED * (peak - dark)
        is_real = is_varied and sharp[above].mean() > 0.5
        is_real &= peak - black < PLAUSIBLE * (bright - black)
        if is_real or _is_plain(cells[kept & detailed], black):
            least = min(peak, black + BRIGHTEST * (bright - black))
            kept |= sharp & (top <= dark + BEYOND * (least - dark))
    # Around an outlier, the smooth cells are its halo.
    values = cells[kept if kept.all() else kept & (detailed | sharp)].reshape(-1, cells.shape[-1])
    low, high = np.percentile(values[values.any(axis=1)], PERCENTILES).tolist()
    return [low, max(high, least)]


def _is_plain(cells: np.ndarray, black: float) -> bool:
    darkest, darker, lighter, lightest = np.percentile(cells.mean(axis=(1, 2, 3)), [1, 5, 95, 99])
    grain = np.median(cells[..., 0].std(axis=(1, 2)))
    is_speckle = _is_grey(cells).all() and lighter - darker < SPECKLE * grain
    return bool(is_speckle or lightest - darkest < PLAIN * (lightest - black))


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
