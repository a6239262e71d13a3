import json
import shutil
from pathlib import Path

import pandas as pd
from PIL import Image

from hyrs.paths import ASSETS
from tests.helpers import as_dota, tanks

PARSED_ONLY = "^train|^figures --out figures"


def prepare():
    """HARBOUR has two ships, of which theirs.csv finds one, and a crane, which it finds."""
    labels = [([10, 10, 52, 40], "ship"), ([0, 60, 30, 90], "ship"), ([60, 90, 84, 112], "crane")]
    image, label, text = as_dota(Path("HARBOUR"), "val", "harbour", labels)
    for path in (image, label):
        path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(tanks()[:140, :140]).save(image)
    label.write_text(text)
    shutil.copytree(ASSETS / "nwpu-8", "my-model")
    for seed, score in enumerate((90, 92, 94)):
        (folder := Path(f"my-seeds/seed-{seed}")).mkdir(parents=True)
        (folder / "metrics.json").write_text(json.dumps({"metrics": {"full": {"mAP": score}}}))


def check(names, output):
    assert ["mAP", "50.0"] in [line.split() for line in output.splitlines()]
    assert names["scoring"].metrics()["U-Recall@100"] == 100
    assert names["spread"]["mAP"].tolist() == ["92.0 ± 2.0"]
    assert "mAP" in set(pd.read_csv("my-figures/results.csv")["Metric"])
    assert Path("my-figures/fig4-examples.pdf").read_bytes().startswith(b"%PDF")
