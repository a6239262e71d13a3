"""The process of one lesson: `python -m hyrs.project.teacher PROJECT_FOLDER LESSON_ID`."""

import math
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from hyrs.analysis.change import changes
from hyrs.analysis.decide import decide
from hyrs.analysis.metrics import measure
from hyrs.analysis.run import identified, join
from hyrs.config import FULL
from hyrs.data.labels.boxes import BACKGROUND
from hyrs.errors import HyrsError
from hyrs.paths import model_dir
from hyrs.progress import Progress
from hyrs.project import background
from hyrs.project.lessons import DONE, FAILED, RUNNING, Lesson
from hyrs.project.project import Project

COMPARED = 6  # Images with labels, and as many without.
COMPARED_PIXELS = 30 * 10**6  # Of all of them. A larger image is not searched for this.
OLD_CLASSES = "Previously known mAP"
TEACHING = 0.9  # Its share of the time.


def give(project: Project, lesson: Lesson) -> None:
    lessons = project.lessons
    with lessons.lock(lesson.id):
        lessons.update(lesson.id, state=RUNNING, stage="Waiting for another project's lesson")
        try:
            with FileLock(project.folder.parent / ".lesson.lock"):  # Each takes every core.
                lessons.update(lesson.id, stage="Starting")
                _teach(project, lesson)
        except Exception as error:  # Nobody reads this process's output.
            cause = error if isinstance(error, HyrsError) else f"{type(error).__name__}: {error}"
            return lessons.update(lesson.id, state=FAILED, notes=[*lesson.notes, str(cause)])
        lessons.update(lesson.id, stage="Trying it on your images", done=TEACHING)
        try:
            lessons.update(lesson.id, result=_compare(project, lesson), state=DONE, done=1)
        except HyrsError as error:
            lessons.update(lesson.id, notes=[*lesson.notes, str(error)], state=DONE, done=1)
    return None


def _teach(project: Project, lesson: Lesson) -> None:
    from hyrs.model.device import pick_device
    from hyrs.training.teach import teach

    said = 0.0

    def report(progress: Progress) -> None:
        nonlocal said
        if time.monotonic() > said + 0.5:
            said = time.monotonic()
            project.lessons.update(lesson.id, stage=progress.stage, done=TEACHING * progress.done)

    samples = list(project.lessons.material(lesson).samples.values())
    parent, device = model_dir(lesson.parent), pick_device(project.device)
    teach(parent, samples, lesson.folder, device, report, **lesson.options)


def _compare(project: Project, lesson: Lesson) -> dict[str, Any]:
    """Both models on a few images. Their runs are the project's own, so none is made twice."""
    material = project.lessons.material(lesson).samples
    taught = {i for i, sample in material.items() if set(sample.labels.names) - {BACKGROUND}}
    chosen: dict[bool, list[str]] = {True: [], False: []}
    room = COMPARED_PIXELS
    for name, image in project.imagery.images.items():
        if len(side := chosen[image.picture in taught]) < COMPARED:
            with suppress(HyrsError):
                width, height = project.imagery.scene(name).size
                if width * height <= room:
                    room -= width * height
                    side.append(name)
    names, parts = chosen[True] + chosen[False], []
    for model in (lesson.parent, lesson.name):
        search = project.search(model)
        for name in names:
            search.run(name, lambda: background.load_detector(model, project.device))  # noqa: B023
        parts.append({part.name: part for part in search.coverage().results.parts})
    if not (names := [name for name in names if all(name in found for found in parts)]):
        return {"images": []}
    truths = project.imagery.truths()
    runs = [
        join([identified(found[name].load(), name, truths.get(name)) for name in names])[FULL]
        for found in parts
    ]
    before, after = ((run, decide(run, project.thresholds)) for run in runs)
    known = project.search(lesson.parent).classes
    ranked = project.thresholds.ranked()
    scores = [measure(run, ranked) for run in runs if run.labelled]
    old = [s.get(key, math.nan) for s, key in zip(scores, ("mAP", OLD_CLASSES), strict=False)]
    return {
        "old_map": old if all(map(math.isfinite, old)) else [],
        "images": names,
        "labelled": chosen[True],
        "new_classes": [name for name in runs[1].classes if name not in known],
        "changes": changes(before, after).to_dict("index"),
    }


def _end_when_cancelled(project: Project, lesson: Lesson) -> None:
    with suppress(HyrsError):  # The project was deleted.
        while project.lessons.get(lesson.id).running:
            time.sleep(0.3)
    os._exit(0)


if __name__ == "__main__":
    opened = Project(Path(sys.argv[1]))
    asked = opened.lessons.get(int(sys.argv[2]))
    threading.Thread(target=_end_when_cancelled, args=(opened, asked), daemon=True).start()
    give(opened, asked)
