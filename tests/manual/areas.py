"""Nine tanks in four tiles, of which two wards hold five."""

from pathlib import Path

import pandas as pd

from tests.helpers import ground_box, tanks, write_area, write_quarters


def prepare():
    write_quarters(Path("tiles"), tanks(), (148, 149))
    wards = [ground_box(0, 0, 100, 308), ground_box(100, 0, 200, 200)]
    write_area("wards.gpkg", wards, name=["West", "Middle"])


def check(names, output):
    assert pd.read_csv("wards.csv")["total"].tolist() == [3, 2]
    assert names["found"].counts_by_polygon["total"].tolist() == [3, 2]
    assert (names["layer"]["label"] == "storage tank").sum() == 5
