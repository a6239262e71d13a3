import tomllib

import pandas as pd

from hyrs.config import read_config
from hyrs.paths import model_dir

PARSED_ONLY = "^train(?!.*(--steps|--print-config))"


def check(names, output):
    config = read_config(model_dir("my-resnet"))
    assert (config.backbone.stride, config.losses.lambda_hul, config.head.embedding) == (16, 4, 16)
    printed = tomllib.loads(output[output.index('recipe = "fast"') :].partition("Task 1")[0])
    assert printed["first"]["head"]["learning_rate"] == 0.001
    assert read_config(model_dir("my-seeds/seed-1")).training["seed"] == 1
    assert "±" in output
    stored = pd.read_parquet("objects.parquet")
    assert (stored["label"] == "storage tank").sum() == 18
    assert names["vectors"].shape == (len(stored), 32)
