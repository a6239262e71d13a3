"""Train the general proposer on views in which only some kinds of object are labelled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hyrs.model.boxes import centres, sides
from hyrs.model.device import autocast
from hyrs.model.network import Network
from hyrs.model.proposals.decoder import GREY
from hyrs.model.proposals.dense import cell_points, peaks
from hyrs.model.proposals.general import GeneralProposer
from hyrs.training import ranks
from hyrs.training.incremental.plan import LessonPlan
from hyrs.training.loop import Schedule, fit
from hyrs.training.proposer.growing import GrowingTrainer
from hyrs.training.proposer.points import PointTargets, assign_points, covered, output_loss
from hyrs.training.views.cached import CachedView, drop_channels
from hyrs.training.views.roles import NO_CLASS, Role, among
from hyrs.training.views.sampling import BalancedSampler

T = TypeVar("T")

LARGE = 130  # Pixels. A larger segment is more often ground than an object.
PLAUSIBLE = 0.25  # Above this score, a class that is not labelled here may really be here.


@dataclass(frozen=True)
class Crop:
    cells: Tensor
    pixels: Tensor
    labelled: PointTargets
    background: Tensor  # Whether each point may be learned as no object of a labelled class.


@dataclass(frozen=True)
class FirstCrop(Crop):
    doubtful: Tensor  # [points, classes]: where an object of the class may lack its label.
    groups: PointTargets
    objects: PointTargets
    objects_background: Tensor
    segments: PointTargets
    segments_background: Tensor


class GeneralTrainer(GrowingTrainer):
    teaching = Schedule(300, 1e-3, 0.05, batch=6, warmup=10)
    usual_cut = 0.5
    sure, possible = 0.65, 0.35

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        assert isinstance(network.proposer, GeneralProposer)
        self.proposer, config = network.proposer, network.config
        self.giou, self.pitch = config.losses.lambda_giou, self.proposer.stride / 2
        self.groups = torch.tensor(self.proposer.group_ids)

    def first_task(
        self,
        views: Sequence[CachedView],
        schedule: Schedule,
        crop: int,
        self_trainings: int,
        seed: int,
        checkpoints: Path,
    ) -> Sequence[CachedView]:
        """It learns objects of no class from the views' own boxes, so it does no self-training."""
        proposer, ids = self.proposer, self.proposer.class_ids[0]
        # The classes that are in the most views are also the most varied.
        seen = torch.cat([view.classes.unique() for view in views])
        shares = {
            k: 2 if k in self.groups or (seen == k).sum() > len(views) / 8 else 1 for k in ids
        }
        sampler = BalancedSampler(views, shares, {Role.OBJECT: 5, Role.FOUND: 4}, by_view=True)

        def loss(rng: np.random.Generator) -> Tensor:
            batch = self._batch(self._first_crop, views, sampler, schedule.batch, crop, rng)
            found, every = proposer(batch.cells, batch.pixels), batch.doubtful.new_ones(1)
            implausible = found.classes.logits.detach().sigmoid() < PLAUSIBLE
            background = batch.background[..., None] * torch.where(
                batch.doubtful, 0.3 * implausible, 1
            )
            is_class = _among(batch.objects.classes, proposer.single_ids)
            is_group = _among(batch.groups.classes, proposer.group_ids)
            no_group = batch.background.where(batch.objects.offset > 1, 0.3)[..., None]
            # What SAM would outline is no evidence against an object, wherever it is.
            unlike = (1 - 2 * found.segments.logits.detach().sigmoid()).clamp_min(0)
            unlike = unlike.where(batch.objects.offset[..., None] > 1, 1)
            no_object = batch.objects_background[..., None] * unlike
            no_segment, giou = batch.segments_background[..., None], self.giou
            return (
                1.5 * output_loss(found.classes, batch.objects, is_class, background, giou)
                + 0.5 * output_loss(found.groups, batch.groups, is_group, no_group, giou)
                + output_loss(found.objects, batch.objects, every, no_object, giou)
                + 0.7 * output_loss(found.segments, batch.segments, every, no_segment, giou)
            )

        fit(proposer, loss, schedule, seed, checkpoints / "Proposer.safetensors")
        return views

    def lesson(
        self,
        views: Sequence[CachedView],
        taught: list[int],
        plan: LessonPlan,
        progress: Callable[[float], object],
    ) -> Sequence[CachedView]:
        self._start_outputs(views[::5])
        # The backbone's channels have a mean of 0 on the images that the model was built on.
        backbone, device = self.network.backbone, self.network.device
        means = [view.features(device).cells.mean(dim=(0, 1)) for view in views[::4]]
        mean = torch.stack(means).mean(dim=0)[: backbone.appearance_channels]
        self.proposer.newest.home[: len(mean)] = mean / mean.square().sum()
        return super().lesson(views, taught, plan, progress)

    @torch.no_grad()
    def _start_outputs(self, views: Sequence[CachedView]) -> None:
        """Each class starts as the known class that its labels are taken for, or as any object."""
        proposer, device = self.proposer, self.network.device
        scores, classes = [], []
        for view in views:
            cells, pixels = proposer.inputs(view.features(device))
            with autocast(device):
                logits = proposer(cells, pixels).classes.logits[0].cpu()
            points = cell_points(cells.shape[1], cells.shape[2], proposer.stride)
            nearest = torch.cdist(centres(view.boxes_xyxy), points).argmin(dim=1)
            scores.append(logits[nearest].sigmoid())
            classes.append(view.classes)
        for score, class_id in enumerate(proposer.class_ids[-1]):
            mine = torch.cat(scores)[torch.cat(classes) == class_id]
            likeness, like = (mine.sum(dim=0) / max(1, len(mine))).max(dim=0)
            anything = [(proposer.objects, 0), (proposer.segments, 0)]
            known = [(proposer.known, int(like))]
            proposer.newest.output.start_as(score, known if likeness > PLAUSIBLE else anything)

    def _fit_newest(
        self,
        views: Sequence[CachedView],
        sampler: BalancedSampler,
        schedule: Schedule,
        crop: int,
        seed: int,
        on_step: Callable[[], object],
    ) -> None:
        specialist, ids = self.proposer.newest, self.proposer.class_ids[-1]

        def loss(rng: np.random.Generator) -> Tensor:
            batch = self._batch(self._lesson_crop, views, sampler, schedule.batch, crop, rng)
            is_class = _among(batch.labelled.classes, ids)
            output = specialist.eval()(batch.cells, batch.pixels)  # Too few images for statistics.
            return output_loss(
                output, batch.labelled, is_class, batch.background[..., None], self.giou
            )

        fit(specialist, loss, schedule, seed, on_step=on_step)

    @torch.no_grad()
    def _newest_finds(self, view: CachedView, least: float) -> tuple[Tensor, Tensor, Tensor]:
        cells, pixels = self.proposer.inputs(view.features(self.network.device))
        with autocast(self.network.device):
            dense = self.proposer.newest(cells, pixels)
        boxes, (scores, outputs) = dense.boxes_xyxy[0], dense.logits[0].sigmoid().max(dim=1)
        points = peaks(boxes, scores, least, cells.shape[1], self.proposer.config.peak_share, 0.3)
        ids = outputs.new_tensor(self.proposer.class_ids[-1])
        return boxes[points], scores[points], ids[outputs[points]]

    def _batch(
        self,
        make: Callable[[CachedView, Tensor, Tensor], T],
        views: Sequence[CachedView],
        sampler: BalancedSampler,
        batch: int,
        side: int,
        rng: np.random.Generator,
    ) -> T:
        """Three crops in four lie on an object. `make` gets a view whose boxes are the crop's."""
        crops, share, span = [], ranks.share(batch), side * self.proposer.stride
        for number in range(share * ranks.rank(), share * (ranks.rank() + 1)):
            index, box = sampler.draw(number % 4 != 3, rng)
            crop, boxes = views[index].crop(side, box, rng)
            cells, pixels = crop.cells, torch.from_numpy(crop.pixels)
            drop_channels(cells, self.network.backbone.appearance_channels)
            near = ((boxes[:, 2:] > 0) & (boxes[:, :2] < span)).all(dim=1)
            view = replace(views[index], boxes_xyxy=boxes).where(near)
            crops.append(make(view, _padded(cells, side, 0), _padded(pixels, span, GREY)))
        return _stacked(crops, self.network.device)

    def _targets(self, view: CachedView, side: int, chosen: Tensor) -> PointTargets:
        points = cell_points(side, side, self.proposer.stride)
        return assign_points(points, view.boxes_xyxy[chosen], view.classes[chosen], self.pitch)

    def _covered(self, view: CachedView, side: int, chosen: Tensor, share: float = 1) -> Tensor:
        return covered(view.boxes_xyxy[chosen], 2 * side, self.pitch, share)

    def _lesson_crop(self, view: CachedView, cells: Tensor, pixels: Tensor) -> Crop:
        side, roles = len(cells), view.roles
        labelled = self._targets(view, side, among(roles, Role.KNOWN, Role.OBJECT))
        ignored = self._covered(view, side, roles == Role.IGNORED)
        ignored &= ~self._covered(view, side, roles == Role.REJECTED)
        return Crop(cells, pixels, labelled, (~ignored | (labelled.offset < 1)).float())

    def _first_crop(self, view: CachedView, cells: Tensor, pixels: Tensor) -> FirstCrop:
        crop, side, roles = self._lesson_crop(view, cells, pixels), len(cells), view.roles
        is_group, is_found = torch.isin(view.classes, self.groups), roles == Role.FOUND
        is_object = among(roles, Role.KNOWN, Role.OBJECT) & ~is_group
        objects = self._targets(view, side, is_object) if is_group.any() else crop.labelled
        segments = self._targets(view, side, is_object | is_found) if is_found.any() else objects

        in_group, on_object = self._covered(view, side, is_group), objects.offset < 1
        unlabelled = torch.isin(
            torch.tensor(self.proposer.single_ids), torch.tensor(view.unlabelled)
        )
        doubtful = in_group[:, None] | unlabelled

        free, segmented = crop.background * ~in_group, view.segmented
        is_small = sides(view.boxes_xyxy).prod(dim=1) < LARGE**2
        no_object = free * ~self._covered(view, side, is_found & is_small, 0.7)
        no_segment = free * ~self._covered(view, side, roles == Role.LIKELY, 0.6)
        return FirstCrop(
            **vars(crop),
            doubtful=doubtful & ~on_object[:, None],
            groups=self._targets(view, side, is_group),
            objects=objects,
            objects_background=torch.where(on_object, 1, no_object * (0.5 if segmented else 0.25)),
            segments=segments,
            segments_background=torch.where(on_object, 1, no_segment * (1 if segmented else 0.05)),
        )


def _among(classes: Tensor, ids: list[int]) -> Tensor:
    """[..., ids]. An output with no class has one score, which nothing is to raise."""
    return classes[..., None] == classes.new_tensor(ids or [NO_CLASS - 1])


def _padded(values: Tensor, side: int, fill: int) -> Tensor:
    missing = side - values.shape[1], side - values.shape[0]
    return (
        F.pad(values, (0, 0, 0, missing[0], 0, missing[1]), value=fill) if any(missing) else values
    )


def _stacked(parts: Sequence[T], device: torch.device) -> T:
    """Of tensors, or of dataclasses of them."""
    if isinstance(parts[0], Tensor):
        return torch.stack(parts).to(device)  # type: ignore[arg-type, return-value]
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return type(parts[0])(*(_stacked(column, device) for column in columns))
