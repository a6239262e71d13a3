"""From pixels to feature maps."""

from hyrs.config.backbones import BackboneConfig, FrozenConfig, PyramidConfig
from hyrs.model.backbones.base import Backbone, FeatureMaps, Features, Memo
from hyrs.model.backbones.frozen import FrozenBackbone
from hyrs.model.backbones.pyramid import Pyramid

__all__ = ["Backbone", "FeatureMaps", "Features", "Memo", "build_backbone"]

KINDS: dict[type, type[Backbone]] = {FrozenConfig: FrozenBackbone, PyramidConfig: Pyramid}


def build_backbone(config: BackboneConfig) -> Backbone:
    return KINDS[type(config)](config)
