"""From an image and its feature maps to the boxes that the head will judge."""

from hyrs.config.model import ModelConfig
from hyrs.config.proposals import DenseConfig, GeneralConfig, RandomConfig
from hyrs.model.backbones import Backbone
from hyrs.model.proposals.base import Proposals, ProposalSource
from hyrs.model.proposals.dense import DenseProposer
from hyrs.model.proposals.general import GeneralProposer
from hyrs.model.proposals.random_boxes import RandomBoxes

__all__ = ["ProposalSource", "Proposals", "build_source"]

KINDS: dict[type, type[ProposalSource]] = {
    DenseConfig: DenseProposer,
    GeneralConfig: GeneralProposer,
    RandomConfig: RandomBoxes,
}


def build_source(config: ModelConfig, backbone: Backbone) -> ProposalSource:
    return KINDS[type(config.proposals)](config.proposals, config.classes, backbone)
