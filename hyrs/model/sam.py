"""Segment Anything 2.1 (Ravi et al., 2024): masks for points and boxes. Needs `hyrs[outlines]`."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from hyrs.errors import HyrsError
from hyrs.model.device import exclusive, has_bfloat16
from hyrs.model.hub import fetch_weights

REPOSITORY = "facebook/sam2.1-hiera-tiny"
REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
STRIDE = 4  # Input pixels to a pixel of a mask.
MEAN, SPREAD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
CELLS_AT_ONCE = {"cpu": 8 * 32**2, "cuda": 64 * 64**2, "mps": 16 * 64**2}  # Over a batch's prompts.


def is_installed() -> bool:
    return find_spec("transformers") is not None


def check_installed() -> None:
    if not is_installed():
        raise HyrsError('Outlines need an extra package. Run: pip install "hyrs[outlines]"')


@dataclass(frozen=True)
class Encoded:
    """A crop, ready for any number of prompts."""

    features: tuple[Tensor, ...]  # At strides 4, 8 and 16.
    size: tuple[int, int]  # The crop's width and height.


@dataclass(frozen=True)
class Masks:
    logits: Tensor  # [prompts, masks, side / 4, side / 4], over the whole crop. Inside is above 0.
    iou: Tensor  # [prompts, masks]: SAM's own estimate of each mask's IoU with its object.

    @property
    def stability(self) -> Tensor:
        """The IoU of each mask's cuts at a logit of 1 and of -1: how sharp its edge is."""
        return (self.logits > 1).sum((2, 3)) / (self.logits > -1).sum((2, 3)).clamp_min(1)


class Sam:
    """Prompts are in the crop's own pixels. Masks come in batches, in the prompts' order."""

    def __init__(self, device: torch.device, side: int = 1024) -> None:
        """Every crop is resized to a square of `side`, which is a multiple of 256."""
        check_installed()
        from safetensors.torch import load_file
        from transformers import Sam2Config, Sam2Model

        config: Any = Sam2Config()  # The defaults are those of the tiny model.
        config.prompt_encoder_config.image_size = side
        config.vision_config.backbone_feature_sizes = [[side // s] * 2 for s in (4, 8, 16)]
        with torch.device("meta"):
            model = Sam2Model(config)
        # The checkpoint also holds the parts that follow an object through a video.
        weights = load_file(fetch_weights(REPOSITORY, REVISION))
        model.load_state_dict({name: weights[name] for name in model.state_dict()}, assign=True)

        self.side, self.device = side, device
        self.dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        with exclusive(device):
            self.model = model.eval().requires_grad_(False).to(device)
            # Positions stay in float32: bfloat16 would move a prompt by up to two pixels.
            model.vision_encoder.to(self.dtype)
            model.mask_decoder.to(self.dtype)
            self._positions = model.get_image_wide_positional_embeddings().to(self.dtype)

    @torch.inference_mode()
    def encode(self, pixels: np.ndarray) -> Encoded:
        """`pixels` is [height, width, 3], in 8 bits."""
        square = Image.fromarray(pixels).resize((self.side,) * 2, Image.Resampling.BICUBIC)
        image = (torch.from_numpy(np.array(square)) - torch.tensor(MEAN)) / torch.tensor(SPREAD)
        with exclusive(self.device):
            batch = image.permute(2, 0, 1)[None].to(self.device, self.dtype)
            features = tuple(f.to(self.dtype) for f in self.model.get_image_embeddings(batch))
        return Encoded(features, (pixels.shape[1], pixels.shape[0]))

    def at_points(self, crop: Encoded, points_xy: np.ndarray | Tensor) -> Iterator[Masks]:
        """Three masks a point, since a point may mean a part, an object or a group."""
        for points in self._batches(crop, points_xy, 1):
            yield self._decode(crop, points, None, several=True)

    def in_boxes(
        self,
        crop: Encoded,
        boxes_xyxy: np.ndarray | Tensor,
        several: bool = False,
        centred: bool = False,
    ) -> Iterator[Masks]:
        """One mask a box, or three. `centred` adds that each box's centre is on its object."""
        for corners in self._batches(crop, boxes_xyxy, 2):
            centres = corners.mean(2, keepdim=True) if centred else None
            yield self._decode(crop, centres, corners.flatten(2), several)

    def _batches(self, crop: Encoded, prompts: np.ndarray | Tensor, points: int) -> list[Tensor]:
        xy = torch.as_tensor(prompts, dtype=torch.float32).reshape(1, -1, points, 2)
        xy = xy * self.side / torch.tensor(crop.size) - 0.5  # SAM adds half a pixel.
        at_once = max(1, CELLS_AT_ONCE[self.device.type] // (self.side // 16) ** 2)
        return list(xy.split(at_once, dim=1)) if xy.numel() else []

    @torch.inference_mode()
    def _decode(
        self, crop: Encoded, points: Tensor | None, boxes: Tensor | None, several: bool
    ) -> Masks:
        with exclusive(self.device):
            points, boxes = (p if p is None else p.to(self.device) for p in (points, boxes))
            inside = None if points is None else torch.ones_like(points[..., 0], dtype=torch.int)
            sparse, dense = self.model.prompt_encoder(points, inside, boxes, None)
            logits, iou, *_ = self.model.mask_decoder(
                image_embeddings=crop.features[-1],
                image_positional_embeddings=self._positions,
                sparse_prompt_embeddings=sparse,
                dense_prompt_embeddings=dense.to(self.dtype),
                multimask_output=several,
                high_resolution_features=crop.features[:-1],
            )
            return Masks(logits[0].float().cpu(), iou[0].float().cpu())
