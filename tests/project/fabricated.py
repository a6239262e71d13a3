"""Projects whose runs are written by the test, so that no network runs."""

from dataclasses import replace

import numpy as np
from PIL import Image

from hyrs.analysis.run import RunImage
from hyrs.analysis.storage import save_runs
from hyrs.project import Project
from tests.helpers import make_run

MODEL = "nwpu-10"  # It knows ships and bridges, as these runs do.


def noise(path, seed=0, size=(300, 200)):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(40, 120, (*size[::-1], 3), np.uint8)
    Image.fromarray(pixels).save(path)
    return path


def store_run(project, name, proposals, model=None):
    """`proposals` are made by `known` and `novel`. Those at one height look alike."""
    search, image = project.search(model), project.imagery.identify(name)
    scene = project.imagery.scene(name)
    run = make_run((proposals, None))
    run = replace(run, images=(RunImage("", *scene.size, georeference=scene.georeference),))
    height = run.boxes_xyxy[:, 1].astype(int) // 30 % 8
    run = replace(run, appearance=100 * np.eye(8, dtype=np.int8)[height])
    search.folder.mkdir(parents=True, exist_ok=True)
    save_runs({"full": run}, search.folder / f"{image.version}.parquet")


def project_with(folder, *images):
    """An image 0.png, 1.png and so on for each list of proposals."""
    for number in range(len(images)):
        noise(folder / f"{number}.png", number)
    project = Project.create([folder], model=MODEL)
    for number, proposals in enumerate(images):
        store_run(project, f"{number}.png", proposals)
    return project


def layer(project):
    """Each row's class, left edge and status, from left to right."""
    table = project.detections().table.sort_values(["image", "x1", "label"])
    return list(table[["label", "x1", "status"]].itertuples(index=False, name=None))


def at(project, x):
    table = project.detections().table
    return table[table["x1"] == x]


def labels_of(project):
    samples = project.labelled().samples.values()
    pairs = (zip(s.labels.names, s.labels.boxes_xyxy[:, 0].tolist(), strict=True) for s in samples)
    return [pair for some in pairs for pair in some]
