"""What a model is made of. It is stored with the weights, and can be read without torch."""

from hyrs.config.card import REPLAY, WEIGHTS, identity, read_config
from hyrs.config.model import BEFORE, FULL, VARIANTS, HeadConfig, ModelConfig, Objective, Variant

__all__ = [
    "BEFORE",
    "FULL",
    "REPLAY",
    "VARIANTS",
    "WEIGHTS",
    "HeadConfig",
    "ModelConfig",
    "Objective",
    "Variant",
    "identity",
    "read_config",
]
