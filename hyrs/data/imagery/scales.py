"""At which magnifications a scene is searched."""

from collections.abc import Sequence

from hyrs.config.model import ClassScale, ModelConfig
from hyrs.data.imagery.scene import Scene, Size
from hyrs.errors import HyrsError

MIN_SCALE, MAX_SCALE = 0.01, 4
SQUARE = 1.1  # Pixels whose sides differ by more than this are resampled to squares.
NEAR = 1.25  # Scales within this factor of each other are not worth two passes.

Scales = tuple[float, ...]


def choose_scales(scene: Scene, model: ModelConfig, chosen: Sequence[float] = ()) -> Scales:
    """The user's, or else from the metres a pixel of the scene and of the model's training images.

    Small objects need the scene's own pixels and large ones the model's, so both are searched.
    """
    if chosen:
        return check_scales(chosen)
    if scene.georeference is None or model.resolution is None:
        return (1,)
    ratio, rule = min(scene.georeference.resolution) / model.resolution, model.scales
    if ratio > rule.familiar[1]:
        return check_scales([rule.enlarged, 1])
    if ratio >= rule.familiar[0]:
        return (1,)
    scales = min(1, rule.finest * ratio), ratio
    return check_scales([max(MIN_SCALE, float(f"{scale:.2g}")) for scale in scales])


def class_scale(taught: ClassScale, scene: Scene, usual: Scales) -> float:
    """That at which a taught class is as large as in its lesson, or a usual one near to it."""
    scale = taught.scale
    if taught.resolution and scene.georeference:
        scale *= min(scene.georeference.resolution) / taught.resolution
    scale = float(f"{min(MAX_SCALE, max(MIN_SCALE, scale)):.2g}")
    return next((near for near in usual if 1 / NEAR < near / scale < NEAR), scale)


def check_scales(scales: Sequence[float]) -> Scales:
    for scale in scales:
        if not MIN_SCALE <= scale <= MAX_SCALE:
            raise HyrsError(f"A scale must be from {MIN_SCALE} to {MAX_SCALE}, not {scale:g}.")
    return tuple(sorted(set(scales), reverse=True))


def parse_scales(text: str | None) -> Scales:
    """Empty for `auto`."""
    words = (text or "").lower().replace("auto", "").replace(",", " ").split()
    try:
        return check_scales(list(map(float, words)))
    except ValueError as error:
        raise HyrsError(f"Give auto, or scales such as 1 0.25, not '{text}'.") from error


def describe_scales(scales: Scales) -> str:
    return " and ".join(f"{scale:g}" for scale in scales)


def scaled_size(scene: Scene, scale: float) -> Size:
    """Far from the equator, a pixel of equal degrees is much taller than it is wide."""
    across, down = scene.georeference.resolution if scene.georeference else (1, 1)
    wide, tall = (
        min(ratio, MAX_SCALE) if ratio > SQUARE else 1 for ratio in (across / down, down / across)
    )
    return max(1, round(scene.size[0] * scale * wide)), max(1, round(scene.size[1] * scale * tall))
