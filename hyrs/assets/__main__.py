"""`python -m hyrs.assets` rebuilds the shipped models' runs and metrics. It needs NWPU VHR-10."""

import sys

from hyrs.analysis.run import identified
from hyrs.analysis.storage import save_runs
from hyrs.data.formats import nwpu
from hyrs.data.layouts import read_split
from hyrs.data.synthetic import NAME, synthetic_scene
from hyrs.detector import Detector
from hyrs.evaluation import record_results
from hyrs.model.device import pick_device
from hyrs.paths import ASSETS, MODEL_CARD, SCENE_RUN

folders = sorted(card.parent for card in ASSETS.glob(f"*/{MODEL_CARD}"))
if "--scene-only" not in sys.argv:
    root = nwpu.installed_root() or sys.exit("Run `hyrs download nwpu`, or set HYRS_DATA.")
    record_results(folders, read_split(root, "val").samples, pick_device())
for folder in folders:
    runs = Detector(folder).runs(synthetic_scene())
    save_runs(identified(runs, NAME), folder / SCENE_RUN)
