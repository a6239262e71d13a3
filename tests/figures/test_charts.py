import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from hyrs.analysis.decide import decide
from hyrs.analysis.metrics import scoring_of
from hyrs.analysis.objects import outcomes
from hyrs.analysis.storage import load_runs
from hyrs.figures import scores
from hyrs.figures.disk import INSET_SIDE, DiskView, disk_chart, with_crops
from hyrs.figures.interactive import to_plotly
from hyrs.figures.static import export_charts
from hyrs.paths import ASSETS, VAL_RUN
from hyrs.rules import Thresholds

RUNS = load_runs(ASSETS / "nwpu-8" / VAL_RUN)
RUN = RUNS["full"]
ROWS = np.arange(len(RUN))


def disk(run=RUN, **view):
    return disk_chart(run, decide(run, Thresholds(0.3)), 0.3, ROWS, "", DiskView(**view))


@pytest.mark.parametrize("angles", ["From the embedding", "Class sectors"])
@pytest.mark.parametrize("colouring", ["Prediction", "True class", "Uncertainty"])
def test_inside_the_circle_means_below_tau(colouring, angles):
    chart = disk(colouring=colouring, angles=angles, limit=2000)
    *points, _, ring = chart.series
    assert np.hypot(ring.x, ring.y) == pytest.approx(0.3)
    assert sum(len(series.ids) for series in points) == 2000
    inside = chart.enclosed(ring.x, ring.y)
    assert RUN.radius[inside].max() < 0.3 < np.delete(RUN.radius, inside).min() + 0.001
    for series in points:
        np.testing.assert_allclose(np.hypot(series.x, series.y), RUN.radius[series.ids], atol=1e-6)


def test_angles_from_the_embedding_read_no_class_and_still_keep_classes_together():
    angles = np.angle(DiskView().positions(RUN))
    blind = replace(RUN, class_scores=0 * RUN.class_scores, matches=0 * RUN.matches - 1)
    assert np.angle(DiskView().positions(blind)).tolist() == angles.tolist()
    known = np.flatnonzero(decide(RUN, Thresholds()).known)
    around = RUN.top_class[known[np.argsort(angles[known])]]
    assert (around == np.roll(around, 1)).mean() > 0.9


def test_a_moved_centre_magnifies_its_cluster_and_takes_the_circle_along():
    cluster = np.flatnonzero(decide(RUN, Thresholds()).known & (RUN.top_class == 0))
    view = DiskView(centre=DiskView().centre_of(RUN, cluster))
    assert view.positions(RUN)[cluster].std() > 4 * DiskView().positions(RUN)[cluster].std()
    chart = disk(centre=view.centre)
    inside = chart.enclosed(chart.series[-1].x, chart.series[-1].y)
    assert RUN.radius[inside].max() < 0.3 < np.delete(RUN.radius, inside).min() + 0.001
    assert "not the radius" in chart.footnote


def test_a_disk_says_what_it_shows():
    chart = disk(angles="Class sectors")
    assert "τρ = 0.3" in [text for *_, text in chart.notes]
    assert "Angles are imposed" in chart.footnote
    assert f"6,000 of {len(RUN):,} are drawn" in chart.footnote
    without = disk(RUNS["dol"])
    assert "τρ" not in [series.name for series in without.series]
    assert "Without HUL" in without.footnote


def test_the_true_class_unknown_is_every_class_that_the_model_lacks():
    chosen = DiskView("True class").rows_of(RUN, decide(RUN, Thresholds()), ["unknown"])
    assert set(RUN.truth.names[RUN.truth.best[chosen]]) == {"tennis court", "vehicle"}


def test_crops_lie_on_their_points_without_overlap_and_are_exported():
    def crops(rows):
        asked.extend(rows)
        return [np.full((8, 8, 3), (1, 255, 2), np.uint8)] * len(rows)

    asked = []
    chart = with_crops(disk(limit=50), decide(RUN, Thresholds()).best_first, crops)
    at = np.array([complex(inset.x, inset.y) for inset in chart.insets])
    assert at == pytest.approx(DiskView().positions(RUN)[asked])
    apart = (at - at[:, None])[np.triu_indices(len(at), 1)]
    assert len(at) > 15
    assert np.maximum(abs(apart.real), abs(apart.imag)).min() > INSET_SIDE
    picture = Image.open(io.BytesIO(export_charts([chart], "png", {"a": 1})))
    assert json.loads(picture.text["Description"]) == {"a": 1}
    assert (np.asarray(picture)[..., :3] == (1, 255, 2)).all(axis=2).mean() > 0.03


def test_the_area_under_a_drawn_curve_is_its_ap():
    scoring = scoring_of(RUN, Thresholds().ranked())
    for label, curve in enumerate(scores.precision_recall_chart(scoring, "").series):
        area = np.trapezoid(curve.y, curve.x) / 100
        assert area == pytest.approx(scoring.average_precision(label)[0])
    (mean,) = scores.methods_chart({"ours": scoring}, None, "").legend
    assert mean.y.mean() == pytest.approx(scoring.metrics()["mAP"], abs=0.5)


def test_a_click_fades_no_count_of_the_confusion_matrix():
    chart = scores.confusion_chart(RUN, outcomes(RUN, decide(RUN, Thresholds())), "")
    figure = to_plotly(chart, 500)
    assert [note.text for note in figure.layout.annotations] == chart.series[0].text.tolist()
    assert figure.data[0].unselected.marker.opacity == 1
