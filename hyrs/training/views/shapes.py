"""Paste random shapes into an image, as objects of no class.

A detector that only ever sees its own classes as objects learns to ignore all else. These shapes
vary in everything but being bounded, compact things, which is what is left for it to learn.
"""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SUPERSAMPLE = 2
SIZES = (14, 120)  # The square root of a shape's area, in pixels.
CROWDED_SIZES = (9, 40)
MAX_OVERLAP = 0.1  # The share of their boxes that shapes of two groups may have in common.


def paste_shapes(
    image: Image.Image, groups: int, rng: np.random.Generator, crowded: bool = False
) -> np.ndarray:
    """Draw groups of shapes, and return their boxes. `crowded` ones are small, in long rows."""
    ground = image.copy()
    boxes = np.zeros((0, 4), np.float32)
    for _ in range(groups):
        boxes = np.concatenate([boxes, _paste_group(image, ground, boxes, rng, crowded)])
    return boxes


def _paste_group(
    image: Image.Image,
    ground: Image.Image,
    occupied: np.ndarray,
    rng: np.random.Generator,
    crowded: bool,
) -> np.ndarray:
    """One shape alone, or a row or grid of them, touching or apart."""
    size = math.exp(rng.uniform(*np.log(CROWDED_SIZES if crowded else SIZES)))
    stretch = math.sqrt(math.exp(rng.triangular(0, 0.9 if crowded else 0.6, 1.5)))
    extent = np.array([size / stretch, size * stretch])
    degrees = rng.uniform(0, 360) if rng.random() < 0.75 else 90 * rng.integers(4) + rng.normal()
    origin = rng.uniform(0, image.size)
    centres = origin + (_rows if crowded else _layout)(extent, rng) @ rotation(degrees).T

    local = np.array(ground.getpixel((int(origin[0]), int(origin[1]))))
    if rng.random() < 0.35 and size < 80:
        _tint_ground(image, occupied, centres, extent, degrees, rng)
    outline = _silhouette(extent, rng)
    sprite = _sprite(ground, outline, local, rng)
    alike = rng.random() < (0.3 if crowded else 0.65)
    shadow = rng.normal(0, 1 + size / 25, 2) if rng.random() < 0.5 else None

    boxes = []
    for centre in centres:
        if not alike:
            sprite = _sprite(ground, outline, local, rng)
        turned = _turn(sprite, degrees + (0 if alike else rng.normal(0, 3)))
        corner = (centre - np.array(turned.size) / 2).round()
        box = np.tile(corner, 2) + (turned.getbbox() or (0, 0, 0, 0))
        inside = (box[:2] >= 0).all() and (box[2:] <= image.size).all()
        if inside and _is_clear(box, occupied):
            if shadow is not None:
                shade = turned.getchannel("A").point(lambda alpha: alpha * 0.55)
                image.paste((10, 12, 18), tuple((corner + shadow).astype(int)), shade)
            image.paste(turned, tuple(corner.astype(int)), turned)
            boxes.append(box)
    return np.array(boxes, np.float32).reshape(-1, 4)


def _layout(extent: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The centres of a group's members, before it is turned."""
    if rng.random() < 0.5:
        return np.zeros((1, 2))
    across, along = rng.integers(2, 7), rng.choice([1, 2], p=[0.7, 0.3])
    if rng.random() < 0.15:
        across, along = along, min(across, 3)
    gap = extent[0] * (rng.uniform(0, 0.15) if rng.random() < 0.4 else rng.uniform(0.15, 0.8))
    grid = np.indices((int(across), int(along))).reshape(2, -1).T
    return np.asarray((grid - grid.mean(axis=0)) * (extent + gap))


def _rows(extent: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Long rows side by side, a little uneven, and with empty places."""
    grid = np.indices((int(rng.integers(3, 15)), int(rng.integers(1, 4)))).reshape(2, -1).T
    pitch = extent + extent[0] * rng.uniform(0.05, (0.6, 1.5))
    centres = (grid - grid.mean(axis=0)) * pitch + rng.normal(0, 0.05, grid.shape) * extent
    return np.asarray(centres[np.r_[True, rng.random(len(grid) - 1) < rng.uniform(0.6, 1.1)]])


def _silhouette(extent: np.ndarray, rng: np.random.Generator) -> Image.Image:
    width, height = (SUPERSAMPLE * extent).round().astype(int).tolist()
    mask = Image.new("L", (width, height))
    draw = ImageDraw.Draw(mask)
    kind = rng.choice(["box", "rounded", "ellipse", "polygon"], p=[0.4, 0.25, 0.15, 0.2])
    if kind == "ellipse":
        draw.ellipse((0, 0, width - 1, height - 1), 255)
    elif kind == "polygon":
        corners = rng.integers(4, 10)
        angles = (np.arange(corners) + rng.uniform(0, 0.7, corners)) * 2 * np.pi / corners
        reach = rng.uniform(0.6, 1, (corners, 1)) * np.stack([np.cos(angles), np.sin(angles)], 1)
        draw.polygon(((reach + 1) / 2 * (width, height)).ravel().tolist(), 255)
    else:
        radius = width * rng.uniform(0.1, 0.45) if kind == "rounded" else 0
        draw.rounded_rectangle((0, 0, width - 1, height - 1), radius, 255)
    return mask


def _sprite(
    ground: Image.Image, outline: Image.Image, local: np.ndarray, rng: np.random.Generator
) -> Image.Image:
    """Fill a silhouette with a colour, real texture, a few random parts and perhaps a rim."""
    width, height = outline.size
    base = _colour(local, rng)
    sprite = Image.new("RGB", outline.size, _ink(base))
    draw = ImageDraw.Draw(sprite)
    for _ in range(rng.integers(0, 5)):
        x, y = np.sort(rng.uniform(0, 1, (2, 2)), axis=1)
        if rng.random() < 0.6:  # Made things tend to be symmetric.
            x = np.array([x[0] / 2, 1 - x[0] / 2])
        part = (x[0] * width, y[0] * height, x[1] * width, y[1] * height)
        shape = draw.rectangle if rng.random() < 0.75 else draw.ellipse
        ink = _ink(_colour(base, rng))
        fill, line = (ink, None) if rng.random() < 0.6 else (None, ink)
        shape(part, fill, line, int(rng.integers(1, 4)))
    if rng.random() < 0.4:
        inside = Image.new("L", (width + 2, height + 2))
        inside.paste(outline, (1, 1))
        inside = inside.filter(ImageFilter.MinFilter(int(rng.choice([3, 5]))))
        rim = Image.new("RGB", outline.size, _ink(_colour(base, rng)))
        sprite = Image.composite(sprite, rim, inside.crop((1, 1, width + 1, height + 1)))
    return _textured(sprite, outline, ground, rng)


def _tint_ground(
    image: Image.Image,
    occupied: np.ndarray,
    centres: np.ndarray,
    extent: np.ndarray,
    degrees: float,
    rng: np.random.Generator,
) -> None:
    """Tint the ground under a group, so that not every pasted edge belongs to an object."""
    upright = (centres - centres.mean(axis=0)) @ rotation(degrees)
    half = (np.abs(upright).max(axis=0) + extent / 2) + extent[0] * rng.uniform(0.1, 1.2, 2)
    if len(centres) == 1:
        half[rng.integers(2)] *= 4  # A strip, which a lone shape cannot be mistaken for.
    corners = half * [(-1, -1), (1, -1), (1, 1), (-1, 1)] @ rotation(degrees).T
    corners += centres.mean(axis=0)
    if _is_clear(np.concatenate([corners.min(axis=0), corners.max(axis=0)]), occupied):
        ink = (*_ink(_colour(np.full(3, 120), rng)), int(rng.uniform(130, 240)))
        ImageDraw.Draw(image, "RGBA").polygon(corners.ravel().tolist(), ink)


def _textured(
    flat: Image.Image, mask: Image.Image, ground: Image.Image, rng: np.random.Generator
) -> Image.Image:
    """Borrow the grain of a random part of the real image."""
    span = np.minimum(np.array(flat.size) / SUPERSAMPLE, ground.size)
    corner = rng.uniform(0, ground.size - span)
    crop = ground.resize(flat.size, Image.Resampling.BILINEAR, (*corner, *(corner + span)))
    grain = np.asarray(crop, np.float32)
    grain = (grain - grain.mean(axis=(0, 1))) * rng.uniform(0, 1) ** 2
    sprite = Image.fromarray((np.asarray(flat) + grain).clip(0, 255).astype(np.uint8))
    sprite.putalpha(mask)
    return sprite.convert("RGBa").filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.6)))


def _turn(sprite: Image.Image, degrees: float) -> Image.Image:
    turned = sprite.rotate(-degrees, Image.Resampling.BILINEAR, expand=True)
    return turned.reduce(SUPERSAMPLE).convert("RGBA")


def _colour(near: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half of the time close to `near`, for low contrast; else any colour, usually muted."""
    if rng.random() < 0.5:
        return np.asarray(near + rng.choice([-1, 1]) * rng.uniform(15, 60) + rng.normal(0, 10, 3))
    return rng.uniform(15, 245) + rng.normal(0, rng.choice([6, 20, 45]), 3)


def _ink(colour: np.ndarray) -> tuple[int, ...]:
    return tuple(colour.clip(0, 255).astype(int).tolist())


def rotation(degrees: float) -> np.ndarray:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def _is_clear(box: np.ndarray, occupied: np.ndarray) -> bool:
    common = (np.minimum(box[2:], occupied[:, 2:]) - np.maximum(box[:2], occupied[:, :2])).clip(0)
    areas = np.minimum(np.prod(box[2:] - box[:2]), (occupied[:, 2:] - occupied[:, :2]).prod(axis=1))
    return bool((common.prod(axis=1) <= MAX_OVERLAP * areas).all())
