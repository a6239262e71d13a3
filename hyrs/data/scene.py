"""A picture in memory, with its place on Earth if it has one."""

from dataclasses import dataclass

import numpy as np

from hyrs.errors import HyrsError

MAX_PIXELS = 25_000_000
DAMAGED = "it is truncated or damaged. Copy or export it again."


@dataclass(frozen=True)
class Georeference:
    transform: tuple[float, ...]  # Affine (a, b, c, d, e, f) from pixels to CRS units.
    crs: str  # WKT


@dataclass(frozen=True)
class Scene:
    pixels: np.ndarray  # [height, width, 3] uint8 RGB
    valid: np.ndarray | None = None  # [height, width] bool; None when no pixel is empty.
    georeference: Georeference | None = None


def check_size(width: int, height: int) -> None:
    """Refuse an image that is too big to hold in memory, before decoding it."""
    if width * height > MAX_PIXELS:
        raise HyrsError(
            f"it is {width:,} x {height:,} px, over the limit of {MAX_PIXELS // 10**6} "
            "megapixels. Cut it into tiles, for example with gdal_retile."
        )


def from_bands(
    bands: np.ndarray, valid: np.ndarray | None = None, georeference: Georeference | None = None
) -> Scene:
    """Make a scene of one or three bands, [height, width, bands], of any number type."""
    if bands.dtype.kind not in "uif":
        raise HyrsError(f"its values are {bands.dtype}. Convert them to integers or floats.")
    if bands.dtype != np.uint8:
        finite = np.isfinite(bands).all(axis=-1)
        valid = finite if valid is None else valid & finite
        bands = _stretch(bands, valid)
    pixels = np.repeat(bands, 3, axis=-1) if bands.shape[-1] == 1 else bands
    if valid is None or valid.all():
        return Scene(np.ascontiguousarray(pixels), None, georeference)
    # A black border would lower the scores of the objects beside it; the mean colour does not.
    fill = pixels[valid].mean(axis=0).astype(np.uint8) if valid.any() else np.uint8(0)
    return Scene(
        np.ascontiguousarray(np.where(valid[..., None], pixels, fill)), valid, georeference
    )


def _stretch(bands: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """One linear stretch to 8 bits for all bands, so that colours keep their balance."""
    if not valid.any():
        return np.zeros(bands.shape, np.uint8)
    low, high = np.percentile(bands[valid], [0.1, 99.9]).tolist()
    scaled = (bands.astype(np.float32).clip(low, high) - low) * (255 / ((high - low) or 1))
    return np.nan_to_num(scaled).round().astype(np.uint8)
