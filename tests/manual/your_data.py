"""The recipe for pycocotools, on a COCO file of the scene's nine tanks."""

import json
from pathlib import Path

from tests.helpers import TANKS


def prepare():
    label = {"image_id": 41, "category_id": 90, "area": 52**2, "iscrowd": 0}
    document = {
        "info": {},
        "images": [{"id": 41, "file_name": "scene.tif", "width": 336, "height": 308}],
        "categories": [{"id": 90, "name": "Storage_Tank"}],
        "annotations": [
            {"id": number, "bbox": [x, y, 52, 52], **label}
            for number, (x, y, _, _) in enumerate(TANKS.tolist(), start=1)
        ],
    }
    Path("labels.json").write_text(json.dumps(document))


def check(names, output):
    assert names["scoring"].stats[1] > 0.8  # AP at IoU 0.5.
