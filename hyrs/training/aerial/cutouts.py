"""Real objects, cut out along SAM's outlines and pasted in rows: crowds with exact labels."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter
from scipy import ndimage

from hyrs.geometry.overlap import share_inside
from hyrs.training.views.shapes import rotation

BICUBIC = Image.Resampling.BICUBIC


def cut_out(pixels: np.ndarray, logits: np.ndarray, box_xyxy: np.ndarray) -> Image.Image | None:
    """The object, turned to be long from top to bottom. None if the mask misfits its box."""
    (height, width), (x1, y1, x2, y2) = pixels.shape[:2], box_xyxy.round().astype(int)
    if min(x1, y1, width - x2, height - y2) < 2:
        return None
    enlarged = Image.fromarray(logits.astype(np.float32)).resize((width, height), BICUBIC)
    parts, count = ndimage.label(np.asarray(enlarged)[y1:y2, x1:x2] > 0)
    if not count:
        return None
    mask = ndimage.binary_fill_holes(parts == 1 + np.bincount(parts.ravel())[1:].argmax())
    inside = np.argwhere(mask)
    if (np.ptp(inside, axis=0) + 1).prod() < 0.55 * mask.size or mask.mean() < 0.15:
        return None
    down, across = np.linalg.eigh(np.cov(inside.T))[1][:, 1]
    sprite = Image.fromarray(np.dstack([pixels[y1:y2, x1:x2], 255 * mask.astype(np.uint8)]))
    sprite = sprite.rotate(-math.degrees(math.atan2(across, down)), BICUBIC, expand=True)
    return sprite.crop(_opaque_box(sprite))


def radial_sprite(rng: np.random.Generator) -> Image.Image:
    """Blades round a hub. Without these, any such thing would be taken for an airplane."""
    side, leafy = 160, rng.random() < 0.65
    blades = int(rng.integers(7, 36) if leafy else rng.choice([3, 3, 3, 5, 6]))
    colour = (
        rng.uniform(50, 150) * rng.uniform((0.7, 1, 0.5), (1.1, 1.1, 0.9))
        if leafy
        else rng.uniform(170, 250)
    )
    sprite = Image.new("RGBA", (side, side))
    draw, width = ImageDraw.Draw(sprite), rng.uniform(0.03, 0.11)
    for blade in rng.permutation(blades):
        outline = np.array(
            [(0, 0), (0.35, width), (0.7, 0.7 * width), (1, 0), (0.7, -0.7 * width), (0.35, -width)]
        )
        outline[:, 1] += leafy * rng.normal(0, 0.1) * outline[:, 0] ** 2
        degrees = 360 * (blade + leafy * rng.normal(0, 0.4)) / blades
        corners = (
            side / 2 * (1 + rng.uniform(0.65 if leafy else 0.95, 1) * outline @ rotation(degrees).T)
        )
        ink = (np.full(3, colour) * rng.uniform(0.55 if leafy else 0.9, 1.35 if leafy else 1)).clip(
            0, 255
        )
        draw.polygon(corners.ravel().tolist(), (*ink.astype(int).tolist(), 255))
    grain = np.asarray(sprite, np.float32)
    grain[..., :3] += leafy * rng.normal(0, 22, (side, side, 1))
    sprite = Image.fromarray(grain.clip(0, 255).astype(np.uint8))
    return sprite.crop(_opaque_box(sprite))


def paste_rows(
    image: Image.Image,
    sprites: Sequence[Image.Image],
    length: float,
    occupied: np.ndarray,
    rng: np.random.Generator,
    tight: bool,
) -> np.ndarray:
    """One object, or rows that face each other across a lane. Returns their boxes."""
    degrees, origin = rng.uniform(0, 360), rng.uniform(0.1, 0.9, 2) * image.size
    alone = not tight and rng.random() < 0.3
    count = 1 if alone else int(rng.integers(12, 36) if tight else rng.integers(3, 16))
    rows = 1 if alone else int(rng.choice([2, 4, 6] if tight else [1, 2, 2, 4]))
    gap = rng.uniform(-0.15, 0.1) if tight or rng.random() < 0.4 else rng.uniform(0.1, 1)
    kinds = [sprites[k] for k in rng.integers(len(sprites), size=rng.choice([1, 3, 16, 16]))]
    lane, variety = rng.uniform(0.08, 0.35) * length, rng.uniform(0, 0.2)
    start, turn, whole = -0.18 * count * length, rotation(degrees).T, np.array([0, 0, *image.size])
    placed, boxes = [], []
    for row in range(rows):
        along, middle = start, 3.2 * length * (row // 2 - rows // 4)
        for _ in range(count):
            kind, long = kinds[rng.integers(len(kinds))], length * math.exp(rng.normal(0, variety))
            wide = max(3, long * kind.width / kind.height * rng.uniform(0.85, 1.1))
            aside = (1 if row % 2 else -1) * ((lane + long) / 2 + rng.normal(0, 0.04 * long))
            centre = origin + np.array([along + wide / 2, middle + aside]) @ turn
            along += wide * (1 + gap)
            if (
                (centre < 0).any()
                or (centre > image.size).any()
                or (not alone and rng.random() < 0.08)
            ):
                continue
            sprite = _posed(kind, wide, long, 180 * rng.integers(2) + rng.normal(degrees, 3), rng)
            corner = (centre - np.divide(sprite.size, 2)).round().astype(int)
            box = np.tile(corner, 2) + np.array(_opaque_box(sprite) or (0, 0, 0, 0))
            hidden = np.maximum(share_inside(box, occupied), share_inside(occupied, box))
            if share_inside(box, whole) > 0.6 and hidden.max(initial=0) < 0.1:
                placed.append((sprite, corner))
                boxes.append(box.clip(0, image.size * 2))
        if row % 2 and len(placed) > count and rng.random() < 0.6:
            ends = origin + np.array([[start, middle], [along, middle]]) @ turn
            ink = (rng.uniform(70, 200) + rng.normal(0, 15, 3)).clip(0, 255).astype(int)
            ImageDraw.Draw(image).line(
                ends.ravel().tolist(), tuple(ink.tolist()), math.ceil(0.8 * lane)
            )
    if rng.random() < 0.6:
        shadow = rng.normal(0, 1 + length / 30, 2).astype(int)
        for sprite, corner in placed:
            shade = sprite.getchannel("A").point(lambda alpha: 0.55 * alpha)
            image.paste((10, 12, 18), tuple((corner + shadow).tolist()), shade)
    for sprite, corner in placed:
        image.paste(sprite, tuple(corner.tolist()), sprite)
    return np.array(boxes, np.float32).reshape(-1, 4)


def _posed(
    sprite: Image.Image, wide: float, long: float, degrees: float, rng: np.random.Generator
) -> Image.Image:
    doubled = sprite.convert("RGBa").resize((round(2 * wide), round(2 * long)), BICUBIC)
    sprite = doubled.rotate(-degrees, BICUBIC, expand=True).reduce(2).convert("RGBA")
    # Resampling has blurred it, which real objects in a row are not.
    sharp = sprite.filter(ImageFilter.UnsharpMask(1, int(rng.integers(0, 120)), 0))
    sharp = ImageEnhance.Brightness(sharp).enhance(rng.uniform(0.7, 1.15))
    sharp.putalpha(sprite.getchannel("A"))
    return sharp


def _opaque_box(sprite: Image.Image) -> tuple[int, int, int, int] | None:
    return sprite.getchannel("A").point(lambda alpha: 255 * (alpha > 95)).getbbox()
