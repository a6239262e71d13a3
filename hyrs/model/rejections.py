"""The boxes that a user has said are not objects, kept as vectors so that they do not come back."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyrs.config.model import RejectionConfig
from hyrs.model.boxes import sides


class Rejections(nn.Module):
    """A row is a box's unit appearance, then the logarithm of its size."""

    rejected: Tensor
    accepted: Tensor

    def __init__(self, channels: int, config: RejectionConfig) -> None:
        super().__init__()
        self.config = config
        self.rejected, self.accepted = (  # A model with none stores none.
            nn.Buffer(torch.zeros(rows, channels + 1), persistent=rows > 0)
            for rows in (config.rejected, config.accepted)
        )

    def forward(self, appearance: Tensor, boxes_xyxy: Tensor) -> Tensor:
        """Which boxes are all but the same as a rejected one, and less like any accepted one."""
        with torch.autocast(appearance.device.type, enabled=False):
            rows = described(appearance, boxes_xyxy)
            rejected, accepted = (self._likeness(rows, s) for s in (self.rejected, self.accepted))
        return (rejected > self.config.likeness) & (rejected > accepted + 0.01)

    def _likeness(self, rows: Tensor, stored: Tensor) -> Tensor:
        cosine = rows[:, :-1] @ stored[:, :-1].T
        same_size = (rows[:, -1:] - stored[:, -1]).abs().exp() < self.config.size_ratio
        return F.pad(cosine * same_size, (0, 1)).amax(dim=1)


def described(appearance: Tensor, boxes_xyxy: Tensor) -> Tensor:
    size = sides(boxes_xyxy).prod(dim=1, keepdim=True).clamp_min(1).log() / 2
    return torch.cat([F.normalize(appearance.float(), dim=1), size], dim=1)
