"""What a user gets with no options on unfamiliar imagery, before and after teaching five images.

    python benchmarks/domains.py DOMAINS [--model aerial] [--only pools] [--teach] [--keep FOLDER]

Each folder in DOMAINS has COCO labels in `val`, and in `five.json` the labels to teach. A domain
that the model was built from is marked, and averaged apart from the others.
"""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import typer

import hyrs
from hyrs.analysis.decide import decide
from hyrs.analysis.detections import COLUMNS, detections_of
from hyrs.analysis.metrics import rank_within, scoring_of
from hyrs.analysis.run import MATCH_IOU, Run
from hyrs.config import FULL
from hyrs.data.labels.boxes import class_key
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.layouts import read_split
from hyrs.evaluation import run_on
from hyrs.geometry.overlap import pairs_between
from hyrs.model.network import Network
from hyrs.paths import DEFAULT_MODEL, model_dir
from hyrs.training.aerial.corpus import Corpus
from hyrs.training.teach import teach as give_lesson

BUDGET = 100  # Boxes an image.
DEFAULTS = hyrs.Thresholds()


def recall(run: Run, samples: Sequence[Sample], rows: np.ndarray) -> float:
    """The share of labels that any of these rows lies on, whatever it is called."""
    found = [
        len(set(pairs_between(s.labels.boxes_xyxy, run.boxes_xyxy[mine], MATCH_IOU)[0]))
        for index, s in enumerate(samples)
        for mine in [rows[run.image[rows] == index]]
    ]
    return 100 * sum(found) / sum(len(sample.labels) for sample in samples)


def at_default(run: Run, names: Sequence[str]) -> tuple[float, float]:
    """The F1 of these classes together, and the relative error of their count."""
    scoring = scoring_of(run, DEFAULTS)
    ids = [run.classes.index(name) for name in names]
    mine, labels = np.isin(scoring.label, ids), np.nansum([scoring.objects(k) for k in ids])
    return 200 * scoring.hit[mine].sum() / (mine.sum() + labels), 100 * abs(mine.sum() / labels - 1)


def as_known(samples: Sequence[Sample]) -> list[Sample]:
    """With a van as a vehicle, and a boat as a ship."""
    corpus = Corpus.read()
    return [
        replace(
            s,
            labels=replace(s.labels, names=tuple(corpus.class_of(n) or n for n in s.labels.names)),
        )
        for s in samples
    ]


def untaught(run: Run, samples: Sequence[Sample]) -> dict[str, float]:
    """The run's labels are `as_known`."""
    ranked, decision = decide(run, DEFAULTS.ranked()).best_first, decide(run, DEFAULTS)
    scores = {
        "ranked recall": recall(run, samples, ranked[rank_within(run.image[ranked]) < BUDGET]),
        "default recall": recall(run, samples, decision.best_first),
        "boxes an image": decision.detected.sum() / len(samples),
    }
    if labelled := sorted(set(run.truth.names) & set(run.classes)):
        return scores | {"known F1": at_default(run, labelled)[0]}
    named = np.array(run.classes)[run.top_class[decision.known]]
    return scores | {"invented": int((named != "vehicle").sum())}


def taught(run: Run, lesson: Sequence[Sample]) -> dict[str, float]:
    keys = {class_key(name) for sample in lesson for name in sample.labels.names}
    names = [name for name in run.classes if class_key(name) in keys]
    metrics = scoring_of(run, DEFAULTS.ranked()).metrics()
    f1, error = at_default(run, names)
    mean = np.nanmean([metrics[f"AP {name}"] for name in names])
    return {"taught mAP50": float(mean), "taught F1": f1, "count error": error}


def detected(network: Network, samples: Sequence[Sample]) -> tuple[Run, float]:
    start = time.perf_counter()
    return run_on([network], samples)[0][FULL], time.perf_counter() - start


def main(
    domains: Path,
    model: str = DEFAULT_MODEL,
    only: list[str] | None = None,
    teach: bool = False,
    keep: Path | None = None,
) -> None:
    """`--keep` writes each taught model's detections as DOMAIN.csv."""
    network, rows = hyrs.load(model).network, {}
    for folder in (domains / name for name in only) if only else sorted(domains.iterdir()):
        val = read_split(folder / "val", "all").samples
        run, seconds = detected(network, as_known(val))
        built_on = folder.name in network.config.training.get("sources", ())
        row = {"built on": built_on, **untaught(run, val), "search s": seconds}
        if teach:
            five, start = read_split(folder / "five.json", "all").samples, time.perf_counter()
            with tempfile.TemporaryDirectory() as scratch:
                out = Path(scratch) / "model"
                student = give_lesson(model_dir(model), five, out, network.device, lambda _: None)
            seconds, (run, _) = time.perf_counter() - start, detected(student, val)
            row |= {**taught(run, five), "lesson s": seconds}
            if keep:
                keep.mkdir(parents=True, exist_ok=True)
                table = detections_of(run, DEFAULTS).table
                table = table[
                    table["label"].isin([o["name"] for o in student.config.training["outcomes"]])
                ]
                table[COLUMNS].to_csv(keep / f"{folder.name}.csv", index=False)
        rows[folder.name] = row
    table = pd.DataFrame(rows).T.astype(float)
    ways = dict.fromkeys(table, "mean") | {"count error": "median", "invented": "sum"}
    summary = table.groupby("built on").agg({name: ways[name] for name in list(table)[1:]})
    summary.index = ["all built on" if built_on else "all others" for built_on in summary.index]
    print(pd.concat([table, summary]).round(1).to_string(na_rep=""))


if __name__ == "__main__":
    typer.run(main)
