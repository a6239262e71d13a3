"""Run a network over blocks of a scene, computing each of the backbone's windows once."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from hyrs import heap
from hyrs.analysis.run import Run, RunImage, Runs, merge
from hyrs.config import ModelConfig
from hyrs.data.imagery.scales import scaled_size
from hyrs.data.imagery.scene import Patch, Scene, Window
from hyrs.data.imagery.tiling import Block, regions
from hyrs.errors import HyrsError
from hyrs.model.backbones import Memo
from hyrs.model.device import exclusive, is_out_of_memory
from hyrs.model.network import Network
from hyrs.model.predict import no_runs, predict
from hyrs.model.searches import Search, further_searches, kept_by, searches, superseded


@dataclass(frozen=True)
class Region:
    """Work that depends on no other."""

    search: Search
    blocks: tuple[Block, ...]

    @property
    def scale(self) -> float:
        return self.search.scale


def plan(
    scene: Scene, config: ModelConfig, scales: Sequence[float] = ()
) -> tuple[RunImage, list[Region]]:
    """How a model will search a scene. Blocks where a sparse file stores nothing are left out."""
    passes = searches(scene, config, scales)
    found = [region for search in passes for region in _regions(scene, search, config)]
    chosen = tuple(search.scale for search in passes)
    image = RunImage("", *scene.size, None, (), scene.georeference, chosen, scene.fingerprint)
    return image, found


def scan(
    network: Network,
    scene: Scene,
    region: Region,
    variants: Sequence[str],
    on_block: Callable[[], object] = lambda: None,
    memo: Memo | None = None,
    low_precision: bool = True,
) -> Runs:
    """The region's proposals, in the scene's own pixels. Networks may share a `memo`."""
    config = network.config
    scan_blocks = partial(_scan_blocks, network, scene, variants, low_precision)
    parts, ground = [scan_blocks(region, on_block, memo)], _cores(scene, region)
    for search, wanted in further_searches(region.search, _any_run(parts[0]), config):
        for whole in _regions(scene, search, config):
            needed = np.flatnonzero(_holds(_cores(scene, whole), wanted).any(axis=0))
            if not len(needed):
                continue
            further = replace(whole, blocks=tuple(whole.blocks[index] for index in needed))
            runs, first = scan_blocks(further, lambda: None, None), _any_run(parts[0])
            parts.append(_where(runs, _on(ground, _any_run(runs))))
            covered = _on(_cores(scene, further), first)
            parts[0] = _where(parts[0], ~(covered & superseded(first, search, config)))
    return merge(parts, RunImage("", *scene.size))


def read_block(scene: Scene, scale: float, block: Block) -> Patch:
    box = np.minimum(_pitch(scene, scale) * block.extent, scene.size * 2)
    span = np.subtract(block.extent[2:], block.extent[:2])
    return scene.read(tuple(box.tolist()), tuple(span.tolist()))


def _regions(scene: Scene, search: Search, config: ModelConfig) -> Iterator[Region]:
    pitch = _pitch(scene, search.scale)
    for blocks in regions(scaled_size(scene, search.scale), config.backbone):
        if stored := [b for b in blocks if not scene.is_blank(_around(pitch * b.core))]:
            yield Region(search, tuple(stored))


def _cores(scene: Scene, region: Region) -> np.ndarray:
    return np.asarray(_pitch(scene, region.scale) * [block.core for block in region.blocks])


def _holds(areas_xyxy: np.ndarray, boxes_xyxy: np.ndarray) -> np.ndarray:
    """[boxes, areas]: whether each area holds each box's centre."""
    centres = (boxes_xyxy[:, None, :2] + boxes_xyxy[:, None, 2:]) / 2
    return np.asarray(((areas_xyxy[:, :2] <= centres) & (centres < areas_xyxy[:, 2:])).all(axis=2))


def _on(areas_xyxy: np.ndarray, run: Run) -> np.ndarray:
    return np.asarray(_holds(areas_xyxy, run.boxes_xyxy).any(axis=1))


def _any_run(runs: Runs) -> Run:
    return next(iter(runs.values()))


def _where(runs: Runs, keep: np.ndarray) -> Runs:
    return {name: run.take(keep) for name, run in runs.items()}


def _scan_blocks(
    network: Network,
    scene: Scene,
    variants: Sequence[str],
    low_precision: bool,
    region: Region,
    on_block: Callable[[], object],
    memo: Memo | None,
) -> Runs:
    image, pitch = RunImage("", *scene.size), _pitch(scene, region.scale)
    parts, memo = [no_runs(network, variants, image)], {} if memo is None else memo
    for done, trimmed in enumerate(_read_ahead(scene, region)):
        _forget(memo, region.blocks[done:])
        if trimmed:
            block, patch = trimmed
            corner = block.extent[:2]
            with _turn_on(network):
                runs = predict(
                    network, patch, variants, low_precision, block, memo, region.search.resting
                )
            parts.append(
                {
                    name: replace(
                        run,
                        boxes_xyxy=_placed(run.boxes_xyxy, corner, pitch),
                        scale=np.full(len(run), region.scale, np.float32),
                    )
                    for name, run in runs.items()
                }
            )
        heap.release_freed_memory(at_once=len(region.blocks) > 1)
        on_block()
    return kept_by(region.search, merge(parts, image))


@contextmanager
def _turn_on(network: Network) -> Iterator[None]:
    try:
        with exclusive(network.device):
            yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise HyrsError(
            f"The {network.device.type} device is out of memory. Close other programs that use "
            "it, or choose the device cpu."
        ) from error


def _read_ahead(scene: Scene, region: Region) -> Iterator[tuple[Block, Patch] | None]:
    """Each block's pixels. The next are read while the caller works on these."""

    def read(block: Block) -> tuple[Block, Patch] | None:
        return _without_blank_margins(block, read_block(scene, region.scale, block))

    ready = read(region.blocks[0])
    with ThreadPoolExecutor(1) as reader:
        for block in region.blocks[1:]:
            coming = reader.submit(read, block)
            yield ready
            ready = coming.result()
    yield ready


def _pitch(scene: Scene, scale: float) -> np.ndarray:
    """Multiplies a box in the rescaled scene into one in the scene."""
    return np.tile(np.divide(scene.size, scaled_size(scene, scale)), 2)


def _around(box: np.ndarray) -> Window:
    return int(box[0]), int(box[1]), int(np.ceil(box[2])), int(np.ceil(box[3]))


def _placed(boxes_xyxy: np.ndarray, corner: tuple[int, int], pitch: np.ndarray) -> np.ndarray:
    """Rounding to a binary fraction loses nothing of use, and halves a stored run."""
    return np.asarray(((boxes_xyxy + corner * 2) * pitch * 8).round() / 8, np.float32)


def _without_blank_margins(block: Block, patch: Patch) -> tuple[Block, Patch] | None:
    """Only the windows of more than one colour, and a ring around them. None if there are none."""
    (wide, tall), (left, top) = block.window, block.extent[:2]
    height, width = patch.pixels.shape[:2]
    corners = [
        (x, y)
        for y, x in product(range(0, height, tall), range(0, width, wide))
        if ((window := patch.pixels[y : y + tall, x : x + wide]) != window[0, 0]).any()
    ]
    if not corners:
        return None
    x1, y1 = (np.min(corners, axis=0) - block.window).clip(0).tolist()
    x2, y2 = np.minimum(
        np.max(corners, axis=0) + np.multiply(2, block.window), (width, height)
    ).tolist()
    valid = None if patch.valid is None else patch.valid[y1:y2, x1:x2]
    extent = left + x1, top + y1, left + x2, top + y2
    return replace(block, extent=extent), Patch(patch.pixels[y1:y2, x1:x2], valid)


def _forget(memo: Memo, remaining: Sequence[Block]) -> None:
    extents = [block.extent for block in remaining]
    for x, y, trunk in list(memo):
        if not any(x1 <= x < x2 and y1 <= y < y2 for x1, y1, x2, y2 in extents):
            del memo[x, y, trunk]
