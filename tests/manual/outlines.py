import pyogrio
import pytest
import shapely


def prepare():
    pytest.importorskip("transformers")


def check(names, output):
    """The scene has round tanks, about 25 m across, which fill much less than their boxes."""
    about, _, shapes, columns = pyogrio.raw.read("outlines.gpkg", layer="detections")
    fields, shapes = dict(zip(about["fields"], columns, strict=True)), shapely.from_wkb(shapes)
    tanks = fields["label"] == "storage tank"
    assert tanks.sum() == 9
    assert fields["area_m2"] == pytest.approx(shapely.area(shapes), rel=0.01)
    assert (shapely.area(shapes) < 0.85 * shapely.area(shapely.envelope(shapes)))[tanks].all()
    assert set(names["found"]["shape"]) == {"outline"}
