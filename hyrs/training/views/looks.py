"""How the same ground might look to another sensor, on another day."""

import io
import math

import numpy as np
from PIL import Image, ImageEnhance, ImageOps


def vary_look(image: Image.Image, rng: np.random.Generator, strength: float = 1) -> Image.Image:
    def factor(low: float, high: float) -> float:
        return 1 + strength * (rng.uniform(low, high) - 1)

    def sometimes(share: float) -> bool:
        return rng.random() < strength * share

    if sometimes(0.1):
        image = Image.merge("RGB", [image.split()[band] for band in rng.permutation(3)])
    if sometimes(0.12):
        image = Image.blend(image, ImageOps.equalize(image), rng.uniform(0.3, 1))
    image = ImageEnhance.Color(image).enhance(0 if sometimes(0.06) else factor(0.5, 1.5))
    gamma = math.exp(strength * rng.normal(0, 0.22))
    gains = np.exp(strength * rng.normal(0, 0.04, (3, 1))) * factor(0.8, 1.2)
    curves = 255 * gains * np.linspace(0, 1, 256) ** gamma
    image = image.point(curves.clip(0, 255).astype(int).ravel().tolist())
    image = ImageEnhance.Contrast(image).enhance(factor(0.65, 1.3))
    image = ImageEnhance.Sharpness(image).enhance(factor(0, 2.4))
    if sometimes(0.1):
        noise = rng.normal(0, rng.uniform(2, 9), (image.height, image.width, 1))
        image = Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))
    return compressed(image, int(rng.integers(55, 96)))


def compressed(image: Image.Image, quality: int) -> Image.Image:
    """Compression gives what was pasted the same artefacts as the ground it lies on."""
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)
