import math

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.detections import detections_of
from hyrs.analysis.metrics import Scoring, bootstrap, matched_detections, measure, scoring_of
from hyrs.analysis.objects import found_only_by, outcomes
from hyrs.analysis.separation import roc_by_cue
from hyrs.data.labels.boxes import CROWD, Labels
from hyrs.rules import Rules
from tests.helpers import CLASSES, known, make_run, novel, square

RANKED = Thresholds().ranked()
SHIPS = [(square(20 * n), "ship") for n in range(5)]


def test_average_precision():
    # Hit, miss, hit, hit of 5 objects: precision 1, then 3/4 twice after the envelope.
    found = [known(square(x), score) for x, score in ((0, 0.9), (500, 0.8), (20, 0.7), (40, 0.6))]
    run = make_run((found, SHIPS))
    metrics = measure(run, RANKED)
    assert metrics["AP ship"] == metrics["mAP"] == pytest.approx(100 * 2.5 / 5)
    assert math.isnan(metrics["AP bridge"])
    assert math.isnan(metrics["U-Recall@100"])
    assert measure(run, RANKED, eleven_point=True)["mAP"] == pytest.approx(
        100 * (3 + 4 * 0.75) / 11
    )


def test_an_iou_of_exactly_one_half_is_a_miss():
    assert measure(make_run(([known([0, 0, 10, 20], 0.9)], SHIPS[:1])), RANKED)["mAP"] == 0


def test_a_second_detection_of_an_object_is_a_false_alarm():
    found = [known([0, 0, 10, 6], 0.9), known([0, 4, 10, 10], 0.8), known(square(20), 0.7)]
    assert measure(make_run((found, SHIPS[:2])), RANKED)["mAP"] == pytest.approx(
        100 * (1 + 2 / 3) / 2
    )


def test_difficult_objects_are_neither_needed_nor_wrong():
    labels = [(square(0), "ship", True), (square(20), "ship"), (square(40), "ship", True)]
    found = [known(square(0), 0.9), known(square(20), 0.8)]
    assert measure(make_run((found, labels)), RANKED)["mAP"] == 100


def test_unknown_recall_and_ap_count_boxes_within_each_image():
    # Of 4 unknown objects, image 0 has one at rank 15, one at 50, one at 110; image 1 one at 1.
    flood = [novel(square(20 * n), 0.9 - n / 1000) for n in range(120)]
    hidden = [
        (square(20 * (rank - 1)), name) for rank, name in ((15, "car"), (50, "pool"), (110, "car"))
    ]
    run = make_run((flood, hidden), ([novel(square(0), 0.1)], [(square(0), "car")]))
    metrics = measure(run, RANKED)
    assert [metrics[f"U-Recall@{k}"] for k in (10, 20, 100)] == [25, 50, 75]
    assert metrics["Unknown AP"] == pytest.approx(100 * (1 / 15 + 2 / 50 + 3 / 101) / 4)


def test_wilderness_impact_and_open_set_errors():
    # Recall reaches 0.8 at the fifth detection. One of those five, and two later, are on cars.
    xs = [0, 500, 20, 40, 60, 520, 80, 540]
    found = [known(square(x), 0.95 - n / 10) for n, x in enumerate(xs)]
    cars = [(square(x), "car") for x in (500, 520, 540)]
    metrics = measure(make_run((found, SHIPS + cars)), RANKED)
    assert metrics["WI"] == pytest.approx(1 / 5)
    assert metrics["A-OSE"] == 2  # The third scores 0.25.


def test_old_and_new_classes_are_reported_apart():
    run = make_run(
        ([known(square(0), 0.9)], [SHIPS[0], (square(50), "bridge")]), new_classes=("bridge",)
    )
    metrics = measure(run, RANKED)
    assert [metrics[f"{kind}mAP"] for kind in ("Previously known ", "Currently known ", "")] == [
        100,
        0,
        50,
    ]


def random_images(seed):
    rng = np.random.default_rng(seed)
    images = []
    for _ in range(12):
        labels = [
            (square(20 + 100 * n, 20, 40), rng.choice(CLASSES)) for n in range(rng.integers(7))
        ]
        found = [
            known(box + rng.normal(0, 5, 4), rng.random(), name if rng.random() < 0.8 else "ship")
            for box, name in labels * 3
        ]
        images.append((found, labels))
    return images


def as_coco(objects):
    coco = COCO()
    coco.dataset = {
        "images": [{"id": n} for n in range(12)],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [
            {
                "id": n,
                "image_id": image,
                "category_id": label,
                "score": score,
                "area": 1,
                "iscrowd": 0,
            }
            | {"bbox": [box[0], box[1], box[2] - box[0], box[3] - box[1]]}
            for n, (image, label, box, score) in enumerate(objects, start=1)
        ],
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(5))
def test_ap_agrees_with_pycocotools(seed):
    images = random_images(seed)
    run = make_run(*images)
    decision = decide(run, RANKED)
    truth = [(i, CLASSES.index(n), b, 1) for i, (_, labels) in enumerate(images) for b, n in labels]
    columns = run.image, decision.label, run.boxes_xyxy, decision.score
    found = zip(*(column[decision.detected].tolist() for column in columns), strict=True)
    judge = COCOeval(as_coco(truth), as_coco(found), "bbox")
    judge.params.iouThrs = np.array([0.5])
    judge.params.recThrs = (np.arange(20_000) + 0.5) / 20_000  # Fine enough to be all-point.
    judge.evaluate()
    judge.accumulate()
    expected = 100 * judge.eval["precision"][0, :, :, 0, -1].mean(axis=0)
    metrics = measure(run, RANKED)
    assert [metrics[f"AP {name}"] for name in CLASSES] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_the_plain_table_scores_as_its_run_does(seed):
    strays = [novel(square(20 + 100 * n, 200, 40), 0.9 - n / 10) for n in range(4)]
    more = [(square(120, 200, 40), "car"), (square(200, 180, 90), "car", CROWD)]
    images = [(found + strays, labels + more) for found, labels in random_images(seed)]
    run = make_run(*images, ([], SHIPS), new_classes=("bridge",))
    labels = {
        f"{number}.png": Labels.of((*label, False)[:3] for label in labels)
        for number, (_, labels) in enumerate([*images, ([], SHIPS)])
    }
    metrics = Scoring(matched_detections(detections_of(run, RANKED), labels)).metrics()
    assert metrics == pytest.approx(measure(run, RANKED))
    assert 0 < metrics["Unknown AP"] < 100


def test_precision_and_recall_at_a_score():
    # At 0.3, two of three ship detections are right, of five ships. No bridge is labelled.
    found = [known(square(x), score) for x, score in ((0, 0.9), (500, 0.8), (20, 0.3), (40, 0.2))]
    scoring = scoring_of(make_run(([*found, known(square(700), 0.9, "bridge")], SHIPS)), RANKED)
    assert scoring.precision_and_recall(Rules()) == pytest.approx(
        {"Precision": 200 / 3, "Recall": 40, "F1": 50}
    )
    assert scoring.precision_and_recall(Rules(class_scores=(("ship", 0.85),)))["Precision"] == 100


def test_weighting_an_image_equals_repeating_it():
    images, weights = random_images(0), np.array([3, 0, 1, 2, 0, 0, 1, 1, 2, 0, 1, 1])
    run = make_run(*images)
    repeated = make_run(*(images[index] for index in np.repeat(range(12), weights)))
    weighted = scoring_of(run, RANKED, weights[None]).summary()["mAP"][0]
    assert weighted == pytest.approx(measure(repeated, RANKED)["mAP"])
    low, high = np.percentile(bootstrap(run, RANKED)["mAP"], [2.5, 97.5])
    assert low < measure(run, RANKED)["mAP"] < high


def test_confusion_has_an_entry_for_each_object_and_each_false_alarm():
    found = [
        known(square(0), 0.9),
        known(square(20), 0.9, "bridge"),
        novel(square(40), 0.9),
        novel(square(90), 0.9),
    ]
    run = make_run((found, [*SHIPS[:2], (square(40), "car"), (square(60), "ship")]))
    assert outcomes(run, decide(run, Thresholds())).to_numpy().tolist() == [
        ["ship", "ship", 0, 0],
        ["ship", "bridge", 1, 1],
        ["unknown", "unknown", 2, 2],
        ["ship", "background", -1, 3],
        ["background", "unknown", 3, -1],
    ]


@pytest.mark.parametrize(("labels", "expected"), [(SHIPS, [1]), (None, [1, 2])])
def test_what_only_one_variant_finds(labels, expected):
    first = make_run(([known(square(x), 0.9) for x in (0, 20, 700)], labels))
    second = make_run(([known(square(x), 0.9) for x in (1, 40)], labels))
    pairs = [(run, decide(run, RANKED)) for run in (first, second)]
    assert found_only_by(*pairs).tolist() == expected


def test_auroc_is_the_share_of_pairs_in_order():
    found = [novel(square(20 * n), 0.9, radius) for n, radius in enumerate([0.9, 0.4, 0.5, 0.1])]
    run = make_run((found, [*SHIPS[:2], (square(40), "car"), (square(60), "car")]))
    assert roc_by_cue(run)["Radius"].area == 0.75
