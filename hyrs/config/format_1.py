"""Format 1 left these numbers in the code. They are what its models need, and never change."""

from typing import Any

from hyrs.config.schema import plain
from hyrs.rules import FORMAT_1_RULES

BACKBONES = {
    "fast": {
        "kind": "vit",
        "repository": "timm/vit_small_patch14_dinov2.lvd142m",
        "revision": "4610ca143709d58a633b6397a74412c2c3842454",
        "taps": [3, 6, 9],
        "widths": [384, 384, 384],
        "stride": 14,
        "window": 24,
        "block": 4,
        "reach": 3,
        "similarity_gain": 4,
        "components": 128,
    },
    "paper": {
        "kind": "pyramid",
        "repository": "timm/resnet50.a1_in1k",
        "revision": "767268603ca0cb0bfe326fa87277f19c419566ef",
        "taps": [1, 2, 3, 4],
        "widths": [256, 512, 1024, 2048],
        "stride": 14,
        "window": 24,
        "block": 2,
        "channels": 256,
    },
}
DENSE = {
    "kind": "dense",
    "head_share": 0.3,
    "twin_reach": 170,
    "known_width": 96,
    "agnostic_width": 64,
    "dilations": [1, 2, 4, 1],
    "anchor": 4,
    "shift_step": 0.25,
    "min_class_score": 0.05,
    "min_objectness": 0.16,
    "peak_share": 0.9,
    "nms": 0.5,
    "same_object": 0.5,
    "group_discount": 0.7,
    "agreement_power": 2,
}
RANDOM = {
    "kind": "random",
    "head_share": 1,
    "twin_reach": 0,
    "smallest": 16,
    "largest": 400,
    "aspect": 3,
}
HEAD = {"grid": 7, "cells_per_box": 14, "box_step": 0.2}
LOSSES = {
    "lambda_cls": 2,
    "lambda_box": 2,
    "lambda_giou": 2,
    "lambda_obj": 1,
    "lambda_dec": 1,
    "lambda_hul": 2,
    "lambda_boundary": 1,
    "tau_rho": 0.4,
    "tau_known": 0.8,
    "beta": 10,
    "lambda_hml": 10,
    "tau_m": 2,
    "tau_h": 1,
    "lambda_keep": 20,
    "lambda_background": 0.5,
    "lambda_centred": 2,
}
OUTPUT = {
    "min_side": 6,
    "min_valid": 0.6,
    "min_class_score": 0.002,
    "appearance_context": 0.75,
    "twin_size": 0.3,
    "twin_overlap": 0.15,
    "twin_sharpness": 4,
}
SCALES = {"familiar": [0.7, 2.5], "finest": 5, "enlarged": 2}


def migrated(card: dict[str, Any]) -> dict[str, Any]:
    """The settings of format 2 for a card of format 1."""
    sources = {
        "fast": DENSE | {"towers": card["towers"]},
        "paper": RANDOM | {"count": card["random_boxes"]},
    }
    kept = "classes", "recipe", "variants", "new_classes", "lessons", "resolution"
    training = dict(card["training"])
    losses = LOSSES | training.pop("objective", {})
    if "schedules" in training:
        stage = "first" if training["task"] == 1 else "increment"
        schedules = {name: s for name, s in training.pop("schedules").items() if s}
        training["settings"] = {"views": training.pop("views"), stage: schedules}
    return {name: card[name] for name in kept} | {
        "backbone": BACKBONES[card["recipe"]],
        "proposals": sources[card["recipe"]],
        "head": HEAD | card["head"],
        "losses": losses,
        "output": OUTPUT,
        "scales": SCALES,
        "rules": plain(FORMAT_1_RULES),
        "training": training,
    }
