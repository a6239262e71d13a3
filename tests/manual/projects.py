import json
from collections import Counter
from pathlib import Path


def check(names, output):
    features = json.loads(Path("checked.geojson").read_text())["features"]
    rows = Counter((f["properties"]["label"], f["properties"]["status"]) for f in features)
    assert (rows["storage tank", "checked"], rows["storage tank", "unreviewed"]) == (3, 5)
    assert rows["shed", "added"] == 1
