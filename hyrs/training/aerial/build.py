"""Train a general model: its proposer, then its head, on views that are cached once."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from tqdm import tqdm

from hyrs import cache
from hyrs.config import FULL, ModelConfig
from hyrs.config.card import settings_digest
from hyrs.config.model import ScaleConfig
from hyrs.config.proposals import GeneralConfig
from hyrs.config.schema import plain
from hyrs.data.labels.record import write_record
from hyrs.geometry.overlap import iou
from hyrs.model.boxes import centres, inside_any, nms
from hyrs.model.device import autocast
from hyrs.model.network import Network, save_network
from hyrs.paths import cache_dir
from hyrs.rules import Rules
from hyrs.training.aerial.scenes import GROUPS, Scenes
from hyrs.training.head import examples
from hyrs.training.head.objective import fit_head
from hyrs.training.loop import Schedule
from hyrs.training.proposer import trainer_for
from hyrs.training.recipes.staged import first_bank
from hyrs.training.views.cached import CachedView, cache_views
from hyrs.training.views.roles import Role, among
from hyrs.training.views.sampling import BalancedSampler

PROPOSER = Schedule(6400, 4e-3, 0.1, batch=8, warmup=50, muon=True)
HEAD = Schedule(2000, 2e-3, 0.05, batch=2)
CROP = 20  # Cells a side.
CALIBRATION_VIEWS = 96
SURE, POSSIBLE = 0.5, 0.25  # Scores at which an unlabelled object is named, and is ignored.


@dataclass(frozen=True)
class Build:
    leave_out: Collection[str] = ()  # Sources whose ground and cut-outs are not learned from.
    effort: float = 1  # Multiplies the steps.


def design(classes: tuple[str, ...]) -> ModelConfig:
    return ModelConfig(
        classes,
        "aerial",
        proposals=GeneralConfig(groups=GROUPS).grown(classes),
        scales=ScaleConfig(handover=90, reduced=0.4, crowd=40),
        rules=Rules(
            radius=0.4,
            objectness=0.39,
            score=0.45,
            nested=0.85,
            nameless=0.35,
            lone_weight=0.64,
            twin_gain=0,
        ),
        resolution=0.5,
    )


def build(scenes: Scenes, out: Path, options: Build, device: torch.device) -> None:
    """After a kill, the same call goes on from the cache and the last checkpoint."""
    torch.manual_seed(scenes.seed)
    network, first = Network(design(scenes.corpus.classes)).to(device), next(iter(scenes.samples))
    # On the first source alone, so that a build which leaves another out can share the features.
    network.backbone.prepare(scenes.view(first, k).pixels for k in range(CALIBRATION_VIEWS))
    with cache.lease():
        train(network, scenes, cache_views(network, scenes), out, options)


def train(
    network: Network, scenes: Scenes, views: Sequence[CachedView], out: Path, options: Build
) -> None:
    left_out, seed = set(options.leave_out), scenes.seed
    views = [view for view in views if left_out.isdisjoint(view.source.split("+"))]
    proposer, head = (
        replace(s, steps=max(2, round(s.steps * options.effort))) for s in (PROPOSER, HEAD)
    )
    record = {
        "protocol": "aerial",
        "task": 1,
        "seed": seed,
        "sources": {
            n: len(s) for n, s in scenes.samples.items() if left_out.isdisjoint(n.split("+"))
        },
        "views": len(views),
        "settings": {"proposer": plain(proposer), "head": plain(head), "crop": CROP},
    }
    facts = record, plain(network.config), [view.path.name for view in views]
    checkpoints = cache_dir(f"checkpoints/{settings_digest(facts)[:16]}")
    trainer_for(network).first_task(views, proposer, CROP, 0, seed, checkpoints)

    views = views[:: max(1, round(len(views) / head.steps))]
    views = [_with_model_labels(network, view) for view in tqdm(views, "Labelling", unit="view")]
    shares = dict.fromkeys(range(len(network.config.classes)), 1)
    sampler = BalancedSampler(views, shares, {Role.OBJECT: 3}, by_view=True)
    draw = examples.from_cached_views(network, views, sampler, extra_boxes=8)
    fit_head(
        network.head(FULL),
        draw,
        head,
        network.config.losses,
        seed,
        checkpoints / "Head.safetensors",
    )

    network.config = replace(network.config, training=record)
    first_bank(network, views, sampler, seed).save(out)
    write_record(out, [s for name in record["sources"] for s in scenes.samples[name]])  # type: ignore[attr-defined]
    save_network(network, out)
    shutil.rmtree(checkpoints)


@torch.no_grad()
def _with_model_labels(network: Network, view: CachedView) -> CachedView:
    """Or the head would learn the cars beside a labelled pool, and a harbor's boats, as unknown."""
    classes = network.config.classes
    groups = torch.tensor([classes.index(name) for name in GROUPS if name in classes])
    in_groups = view.boxes_xyxy[torch.isin(view.classes, groups)]
    if not view.unlabelled and not len(in_groups):
        return view
    with autocast(network.device):
        found = network.proposer.propose(view.features(network.device))
    boxes, (scores, named) = found.boxes_xyxy.cpu(), found.class_scores.cpu().max(dim=1)
    free = torch.isin(named, torch.tensor(view.unlabelled)) | inside_any(centres(boxes), in_groups)
    labels = view.boxes_xyxy[among(view.roles, Role.KNOWN, Role.OBJECT)]
    free &= F.pad(iou(boxes[:, None], labels), (0, 1)).amax(dim=1) < 0.3
    rows = (free & (scores > POSSIBLE) & ~torch.isin(named, groups)).nonzero()[:, 0]
    rows = rows[nms(boxes[rows], scores[rows], 0.4)]
    same = F.pad(iou(view.boxes_xyxy[:, None], boxes[rows]), (0, 1)).amax(dim=1) > 0.3
    roles = torch.where(scores[rows] > SURE, Role.KNOWN, Role.IGNORED)
    return view.where(~same | (view.roles != Role.FOUND)).with_boxes(
        boxes[rows], roles, named[rows]
    )
