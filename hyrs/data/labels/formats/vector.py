"""GIS layers, as labels of the georeferenced images that lie under their shapes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.formats.entry import Entry, read_bytes, split_in
from hyrs.data.labels.formats.layers import Layer, read_layers
from hyrs.data.labels.formats.shapes import NotLabels, Shapes, shapes_of
from hyrs.data.labels.formats.source import Source
from hyrs.data.labels.notes import DETECTIONS, SKIPPED, UNREADABLE, Notes
from hyrs.errors import HyrsError

SUFFIXES = (".geojson", ".json", ".gpkg", ".shp")
DERIVED = {"dsm", "dtm", "dem", "chm", "ndsm", "elevation", "hillshade", "ndvi", "mask"}


@dataclass(frozen=True)
class Placed:
    """A layer's labels on one image."""

    labels: Labels
    rows: np.ndarray  # The shape of each.
    rank: tuple[bool, ...]  # Larger for an image that is more like a photograph.

    def read(self, *_: object) -> Labels:
        return self.labels

    def where(self, keep: np.ndarray) -> "Placed":
        return Placed(self.labels.where(keep), self.rows[keep], self.rank)


def found_in(source: Source) -> list[Entry]:
    layers = list(_layers(source))
    if source.called and any(shapes.are_points for *_, shapes in layers):
        for _, layer, shapes in layers:
            if not shapes.are_points:  # It is more likely the area of the survey than its objects.
                source.notes.count("Layers left out for having polygons with no class", layer.title)
        layers = [found for found in layers if found[2].are_points]
    if not layers:
        return []
    owners = [source.locate(set(shapes.images) - {""}, file) for file, _, shapes in layers]
    placed: list[dict[Path, Placed]] = [{} for _ in layers]
    for image in dict.fromkeys([*source.images, *(p for o in owners for p in o.values())]):
        try:
            scene = open_scene(image, source.bands)
            if scene.georeference is None:
                cause = f": {scene.unplaced}" if scene.unplaced else ""
                source.notes.count("Images that have no place under a layer", image.name + cause)
            for (_, _, shapes), found in zip(layers, placed, strict=True):
                if on_it := place(shapes, scene, image.stem):
                    found[image] = on_it
        except HyrsError as error:
            source.notes.count(UNREADABLE, error)

    entries = []
    for (file, layer, shapes), named, found in zip(layers, owners, placed, strict=True):
        splits = split_in(layer.name) or source.split_of(file)
        # Overlapping images often come with a file each, which would label their objects twice.
        namesakes = [image for image in found if image.stem == (layer.name or file.stem)]
        entries += [
            Entry(image, image.name, mine.read, source.folder_split(image) or splits, partial=True)
            for image, mine in share_out(shapes, found, named, namesakes, source.notes).items()
        ]
        if not found:
            missing = f"the image under {layer.title}; check the CRS of both"
            entries.append(Entry(None, missing, lambda *_: Labels.of([]), splits))
    return entries


def place(shapes: Shapes, scene: Scene, name: str) -> Placed | None:
    if scene.georeference is None:
        return None
    labels, rows = shapes.on(scene)
    if not len(labels):
        return None
    centres = (labels.boxes_xyxy[:, :2] + labels.boxes_xyxy[:, 2:]) / 2
    x, y = centres[len(centres) // 2].clip(0, np.subtract(scene.size, 1)).astype(int).tolist()
    pixel = scene.decode((x, y, x + 1, y + 1), 1)[0]
    derived = DERIVED & set(re.findall(r"[a-z]+", name.lower()))
    colour = pixel.shape[-1] > 1
    return Placed(labels, rows, (not derived, colour, colour or pixel.dtype.kind != "f"))


def share_out(
    shapes: Shapes,
    found: Mapping[Path, Placed],
    named: Mapping[str, Path],
    namesakes: list[Path],
    notes: Notes,
) -> dict[Path, Placed]:
    """A shape labels the image that its row or its file names. If there is none, it labels those
    under it that are most like photographs, and not a height model of the same ground."""
    grades = {rank: grade for grade, rank in enumerate(sorted({p.rank for p in found.values()}))}
    claims, best = {}, np.full(len(shapes), -1)
    for image, placed in found.items():
        its_own = np.array([named.get(name) == image for name in shapes.images[placed.rows]])
        claims[image] = grades[placed.rank] + len(grades) * ((image in namesakes) + 2 * its_own)
        np.maximum.at(best, placed.rows, claims[image])
    if found:
        notes.count("Shapes left out for lying on no image", times=int((best < 0).sum()))
    shared = {}
    for image, placed in found.items():
        if (keep := claims[image] == best[placed.rows]).any():
            shared[image] = placed.where(keep)
    return shared


def _layers(source: Source) -> Iterator[tuple[Path, Layer, Shapes]]:
    """In a folder, layers of other things and HyRS's own detections are passed over."""
    for file in source.files(*SUFFIXES, *[".zip"] * source.named):
        if file.suffix.lower() == ".json" and b"FeatureCollection" not in read_bytes(file):
            continue
        try:
            layers = read_layers(file)
        except (HyrsError, ModuleNotFoundError) as error:  # A bare GPU box has no GIS package.
            cause = (
                f"Reading {file} needs {error.name}." if isinstance(error, ImportError) else error
            )
            if source.named:
                raise HyrsError(cause) from error
            source.notes.count(SKIPPED, cause)
            continue
        for layer in layers:
            fields = layer.fields.keys()
            if not source.named and ("objectness" in fields or fields >= {"score", "x1"}):
                source.notes.count(DETECTIONS, file.name)
                continue
            try:
                yield file, layer, shapes_of(layer, source.named, source.notes, source.called)
            except NotLabels as error:
                if source.named and len(layers) == 1:
                    raise
                error.count_in(source.notes)
