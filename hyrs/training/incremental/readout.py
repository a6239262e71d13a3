"""A lesson's second half: the head's readout learns from stored and fresh vectors (Eq. 26)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyrs.config import FULL, Objective
from hyrs.model.device import autocast
from hyrs.model.head import Head, HeadOutput
from hyrs.model.network import Network
from hyrs.training.head.objective import Assignment, base_loss, hml_term
from hyrs.training.incremental.bank import Bank, vectors_of
from hyrs.training.incremental.lookalikes import without_lookalikes
from hyrs.training.loop import Schedule, fit
from hyrs.training.views.cached import CachedView
from hyrs.training.views.roles import Role

MAX_DESCRIBED = 600  # Views.
SURE = 0.6  # The parent's class probability at which a box on no label counts as that class.


@dataclass(frozen=True)
class Rehearsal:
    rows: Bank
    replayed: Tensor  # Which rows the parent carried.
    before: HeadOutput  # What the parent makes of each.
    taught: list[int]


@torch.no_grad()
def rehearse(
    network: Network,
    parent: Network,
    bank: Bank,
    views: Sequence[CachedView],
    taught: list[int],
    progress: Callable[[float], object] = lambda done: None,
) -> Rehearsal:
    chosen, parts = torch.randperm(len(views))[:MAX_DESCRIBED].tolist(), []
    for done, index in enumerate(chosen):
        with autocast(network.device):
            parts.append(vectors_of(network, views[index]))
        progress(done / len(chosen))
    fresh = Bank.of(parts)
    # The parent's own images had unlabelled objects of the new classes too.
    rows = Bank.of([fresh, without_lookalikes(bank, fresh, taught)])
    replayed = torch.arange(len(rows.classes), device=network.device) >= len(fresh.classes)
    return Rehearsal(rows, replayed, _read(parent.head(FULL), rows), taught)


def train_readout(
    head: Head, rehearsal: Rehearsal, schedule: Schedule, objective: Objective, seed: int
) -> None:
    assert head.adapter
    rows, before, taught = _with_model_labels(rehearsal), rehearsal.before, rehearsal.taught
    classes, replayed = rows.classes.cpu().numpy(), rehearsal.replayed.cpu().numpy()
    roles = rows.roles.cpu().numpy()
    old = sorted(set(classes[roles == Role.KNOWN].tolist()) - set(taught))
    pools = [  # Each with its share of a batch.
        *[(classes == k, 0.2 / len(taught)) for k in taught],
        *[(classes == k, 0.2 / len(old)) for k in old],
        ((roles == Role.BACKGROUND) & ~replayed, 0.35),
        ((roles == Role.BACKGROUND) & replayed, 0.2),
        (roles == Role.REJECTED, 0.05),
    ]
    draws = [
        (np.flatnonzero(pool), round(share * schedule.batch) or 1)
        for pool, share in pools
        if pool.any()
    ]
    is_kept = ~torch.isin(rows.classes, rows.classes.new_tensor(taught))
    is_kept &= rows.roles != Role.REJECTED
    kept_classes = [k for k in range(before.class_logits.shape[1]) if k not in taught]

    def loss(rng: np.random.Generator) -> Tensor:
        picks = torch.from_numpy(np.concatenate([rng.choice(*draw) for draw in draws]))
        batch, was = rows.where(picks), HeadOutput(*(c[picks] for c in vars(before).values()))
        with torch.autocast(batch.classes.device.type, enabled=False):
            output, known = _read(head, batch), batch.roles == Role.KNOWN
            candidate = (batch.roles == Role.BACKGROUND) & (was.radius < objective.tau_rho)
            assigned = Assignment(
                batch.classes,
                known,
                ~known & ~candidate,
                candidate,
                torch.zeros_like(known),
                output.boxes_xyxy[:0],
            )
            change = F.mse_loss(
                _kept(output, kept_classes), _kept(was, kept_classes), reduction="none"
            )
            keep = (change.sum(dim=1) * is_kept[picks]).mean()
            detection = base_loss(output, assigned, head, objective)
            hml = hml_term(head, output, assigned, objective, incremental=True)
            return detection + objective.lambda_keep * keep + hml

    fit(nn.ModuleList([head.adapter, head.readouts[-1]]), loss, schedule, seed)


def _with_model_labels(rehearsal: Rehearsal) -> Bank:
    """An unlabelled object of an old class gets the parent's label, so it is not background."""
    rows = rehearsal.rows
    probability, top_class = rehearsal.before.class_logits.sigmoid().max(dim=1)
    is_old = (rows.roles == Role.BACKGROUND) & ~rehearsal.replayed & (probability > SURE)
    classes, roles = top_class.where(is_old, rows.classes), rows.roles.where(~is_old, Role.KNOWN)
    return replace(rows, classes=classes, roles=roles)


def _read(head: Head, rows: Bank) -> HeadOutput:
    return head.read(rows.features, rows.features.new_zeros(len(rows.classes), 4), rows.appearance)


def _kept(output: HeadOutput, classes: list[int]) -> Tensor:
    """What a lesson should leave as it was, on any box that is not of a taught class."""
    logits = torch.cat([output.class_logits[:, classes], output.objectness_logit[:, None]], dim=1)
    return torch.cat([logits.sigmoid(), output.radius[:, None]], dim=1)
