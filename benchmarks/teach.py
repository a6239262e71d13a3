"""What a few labels buy, and how long `hyrs teach` takes, from nwpu-8 on NWPU VHR-10.

    python benchmarks/teach.py DATA [--draws 3] [--actions 20]

Each draw is five train images of tennis courts and five of vehicles, with all labels of those two
classes; one more lesson keeps only half of the first draw's labels. Then a simulated labeller
walks the Discover page. Every taught model is scored on val.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import typer

import hyrs
from hyrs.analysis.detections import true_names
from hyrs.analysis.groups import groups
from hyrs.analysis.metrics import measure
from hyrs.analysis.run import Run
from hyrs.data.labels.boxes import PLAIN, Labels
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.exchange import to_coco
from hyrs.data.labels.layouts import read_split
from hyrs.evaluation import run_on
from hyrs.paths import cache_dir

PARENT, NEW = "nwpu-8", ("tennis court", "vehicle")
STRIP, LISTED = 4, 8  # Crops that the page shows of a closed group, and groups on a page.


def draw(train: list[Sample], seed: int, share: float = 1) -> list[Sample]:
    rng, chosen = np.random.default_rng(seed), dict[str, Sample]()
    for name in NEW:
        having = [sample for sample in train if name in sample.labels.names]
        chosen |= {having[i].name: having[i] for i in rng.choice(len(having), 5, replace=False)}
    labels = [sample.labels.only(NEW) for sample in chosen.values()]
    kept = [x.where(rng.permutation(len(x)) < share * len(x)) for x in labels]
    return [replace(s, labels=x) for s, x in zip(chosen.values(), kept, strict=True)]


def walk(run: Run, samples: list[Sample], actions: int) -> list[Sample]:
    """The labeller knows a crop's true class, and sees only what the page shows.

    It opens each group whose strip is mostly one wanted class, the rarer class first. Every click
    is an action: a page turn, an opening, a tick or untick, typing a name, and labelling.
    """
    truth, found = true_names(run), groups(run, hyrs.Thresholds())
    named: dict[str, list[int]] = {name: [] for name in NEW}
    opened, pages, typed = set(), 1, None
    while actions > 0:
        offers = [
            (len(named[name]), -(truth[rows[:STRIP]] == name).sum(), number, name)
            for number, rows in enumerate(found[: pages * LISTED])
            for name in NEW
            if number not in opened and (truth[rows[:STRIP]] == name).sum() > STRIP / 2
        ]
        rarest = min(map(len, named.values()))
        actions -= 1
        if not offers or (min(offers)[0] > rarest == 0 and pages < 6):
            pages += 1
            continue
        *_, number, name = min(offers)
        opened.add(number)
        rows, overhead = found[number], 1 + (typed != name)
        good = rows[truth[rows] == name]
        allowance = min(actions, 9) - overhead  # No single group gets half of the actions.
        if len(rows) - len(good) <= allowance:
            ticks = len(rows) - len(good)
        else:  # Untick all, then tick a few.
            good = good[: max(0, allowance - 1)]
            ticks = 1 + len(good)
        if len(good):
            named[name] += good.tolist()
            actions, typed = actions - ticks - overhead, name
    labels = [
        Labels.of((run.boxes_xyxy[r], n, PLAIN) for n in NEW for r in named[n] if run.image[r] == i)
        for i in range(len(samples))
    ]
    return [replace(s, labels=x) for s, x in zip(samples, labels, strict=True) if len(x)]


def teach(samples: list[Sample], folder: Path) -> float:
    """Seconds from the command's start to its end, with no features cached."""
    (cache := folder / "cache").mkdir(parents=True)
    (cache / "graphs").symlink_to(cache_dir("graphs"))
    (folder / "labels.json").write_text(to_coco({sample.name: sample for sample in samples}))
    options = "--model", PARENT, "--data", folder / "labels.json", "--out", folder / "model"
    command = [sys.executable, "-m", "hyrs", "teach", *map(str, options)]
    start = time.perf_counter()
    subprocess.run(command, env=os.environ | {"HYRS_CACHE": str(cache)}, check=True)
    return time.perf_counter() - start


def main(data: Path, draws: int = 3, actions: int = 20, every: int = 4) -> None:
    """The labeller has every fourth train image open."""
    train, parent = read_split(data, "train").samples, hyrs.load(PARENT).network
    lessons = {f"draw {seed}": draw(train, seed) for seed in range(draws)}
    lessons["draw 0, half labelled"] = draw(train, 0, 0.5)
    (runs,) = run_on([parent], train[::every])
    lessons[f"{actions} actions"] = walk(runs["full"], train[::every], actions)
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch) / str(number) for number in range(len(lessons))]
        seconds = list(map(teach, lessons.values(), folders))
        networks = [parent, *(hyrs.load(folder / "model").network for folder in folders)]
    scored = run_on(networks, read_split(data, "val").samples)
    before, *after = (measure(runs["full"], hyrs.Thresholds().ranked()) for runs in scored)
    table = pd.DataFrame(
        {
            "labels": [sum(len(s.labels) for s in samples) for samples in lessons.values()],
            "seconds": seconds,
            **{name: [metrics.get(f"AP {name}", 0) for metrics in after] for name in NEW},
            "old change": [metrics["Previously known mAP"] - before["mAP"] for metrics in after],
        },
        list(lessons),
    )
    table["new mAP"] = table[list(NEW)].mean(axis=1)
    table.loc["mean of draws"] = table[:draws].mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    typer.run(main)
