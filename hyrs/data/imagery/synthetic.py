"""A drawn scene, for trying HyRS with no imagery at hand. No accuracy figure comes from it."""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.scene import ArrayScene, Scene
from hyrs.paths import atomic, file_digest, home_dir

NAME = "Synthetic scene"
SIZE = (1008, 630)
# Half-metre pixels in open sea, south of Sicily, so that no basemap makes it look real.
PLACE = Georeference((0.5, 0, 500_000, 0, -0.5, 4_000_000), "EPSG:32633", (0.5, 0.5))
SUPERSAMPLE = 3
SHADOW, LINE, DIRT, TURF = "#23282a", "#e4e4dc", "#c0976c", "#4f7340"


class Canvas:
    def __init__(self) -> None:
        self.image = Image.new("RGB", (SIZE[0] * SUPERSAMPLE, SIZE[1] * SUPERSAMPLE), "#5b7046")
        self.draw = ImageDraw.Draw(self.image)

    def box(
        self, x: float, y: float, wide: float, tall: float, fill: str | None,
        rim: str | None = None, corner: float = 0,
    ) -> None:  # fmt: skip
        """A rectangle about a centre."""
        bounds = _bounds(x, y, wide, tall)
        self.draw.rounded_rectangle(bounds, corner * SUPERSAMPLE, fill, rim, SUPERSAMPLE - 1)

    def disc(
        self, x: float, y: float, across: float, fill: str | None, rim: str | None = None,
        degrees: tuple[float, float] = (0, 360),
    ) -> None:  # fmt: skip
        self.draw.pieslice(_bounds(x, y, across, across), *degrees, fill, rim, SUPERSAMPLE - 1)


@cache
def synthetic_scene() -> Scene:
    rng = np.random.default_rng(0)
    canvas = Canvas()
    for draw in (_roads, _track, _diamond, _courts, _tank_farm):
        draw(canvas)
    image = canvas.image.reduce(SUPERSAMPLE).filter(ImageFilter.GaussianBlur(0.4))
    grain = sum(
        strength * np.asarray(_noise(rng, scale))
        for scale, strength in ((1, 0.025), (3, 0.025), (12, 0.02), (60, 0.035))
    )
    image = Image.fromarray(
        (np.asarray(image) * (1 + np.atleast_3d(grain))).clip(0, 255).astype("u1")
    )
    ImageDraw.Draw(image).text((10, SIZE[1] - 20), "SYNTHETIC", LINE, ImageFont.load_default(13))
    return ArrayScene(np.array(image), PLACE)


def synthetic_file() -> Path:
    """As a GeoTIFF in the data directory, where labels of it can refer to it."""
    import rasterio

    path = home_dir() / "imagery" / f"synthetic-{file_digest([Path(__file__)])[:8]}.tif"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        place = {"crs": PLACE.crs, "transform": rasterio.Affine(*PLACE.transform), "dtype": "uint8"}
        with (
            atomic(path) as scratch,
            rasterio.open(scratch, "w", "GTiff", *SIZE, 3, **place) as file,
        ):
            file.write(np.moveaxis(synthetic_scene().pixels, -1, 0))
    return path


def _roads(canvas: Canvas) -> None:
    canvas.box(820, 315, 380, 640, "#6d6a5e")
    canvas.box(615, 315, 30, 640, "#55575a")
    canvas.box(300, 318, 610, 24, "#5c5e60")
    for x in range(10, 600, 28):
        canvas.box(x, 318, 12, 0.8, LINE)


def _track(canvas: Canvas) -> None:
    x, y = 300, 160
    canvas.box(x, y, 250, 170, "#8a8877")
    canvas.box(x, y, 220, 120, "#a35646", corner=59)
    for lane in range(1, 5):
        canvas.box(x, y, 220 - 5 * lane, 120 - 5 * lane, None, "#b47868", 59 - 2.5 * lane)
    canvas.box(x, y, 194, 94, TURF, corner=46)
    canvas.box(x, y, 130, 76, "#557d45", "#a9bd9c")
    canvas.box(x, y, 0.6, 76, "#a9bd9c")
    canvas.box(x, y, 22, 22, None, "#a9bd9c", 10.5)


def _diamond(canvas: Canvas) -> None:
    x, y, quarter = 70, 560, (270, 360)
    canvas.disc(x, y, 380, TURF, "#7d8060", quarter)
    canvas.disc(x - 5, y + 5, 170, DIRT, None, quarter)
    canvas.box(x + 24, y - 24, 40, 40, TURF, corner=4)
    canvas.disc(x, y, 24, DIRT)
    canvas.disc(x + 23, y - 23, 11, DIRT)


def _courts(canvas: Canvas) -> None:
    canvas.box(430, 440, 150, 88, "#56806a")
    for x in (380, 430, 480):
        canvas.box(x, 440, 28, 60, "#46628e", LINE)
        canvas.box(x, 440, 21, 60, None, LINE)
        canvas.box(x, 440, 21, 32, None, LINE)
        canvas.box(x, 440, 0.7, 32, LINE)
        canvas.box(x, 440, 31, 0.8, SHADOW)


def _tank_farm(canvas: Canvas) -> None:
    for x in (700, 790, 880):
        for y in (75, 165, 255):
            canvas.box(x, y, 88, 88, None, "#4a4840")
            for step in range(8):
                canvas.disc(x - step, y - step, 42, "#2a2b2b")
            canvas.disc(x, y, 44, "#77756f")
            canvas.disc(x, y, 39, "#3a3a38")
            canvas.disc(x - 2, y - 2, 35, "#a9a9a4")
    for x, colour in zip(range(700, 900, 42), ("#a33b32", "#dcdcd6", "#35557f") * 2, strict=False):
        canvas.box(x - 3, 417, 18, 52, SHADOW, corner=2)
        canvas.box(x, 420, 18, 52, colour, corner=2)
        canvas.box(x, 404, 15, 4, SHADOW)
    canvas.box(800, 545, 76, 76, "#6a6c6c", "#d8c24a", 37)
    for x, wide, tall in ((790, 4, 32), (810, 4, 32), (800, 20, 4)):
        canvas.box(x, 545, wide, tall, LINE)


def _noise(rng: np.random.Generator, scale: int) -> Image.Image:
    coarse = rng.normal(size=(SIZE[1] // scale, SIZE[0] // scale)).astype(np.float32)
    return Image.fromarray(coarse).resize(SIZE)


def _bounds(x: float, y: float, wide: float, tall: float) -> list[int]:
    corners = x - wide / 2, y - tall / 2, x + wide / 2, y + tall / 2
    return [round(SUPERSAMPLE * value) for value in corners]
