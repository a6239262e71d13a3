from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import ImageColor

from hyrs.analysis.detections import COLUMNS, Detections
from hyrs.analysis.run import RunImage
from hyrs.data.imagery.scene import ArrayScene
from hyrs.figures import colours, fonts, pictures

SCENE = ArrayScene(np.zeros((200, 300, 3), np.uint8))
ROWS = [
    ("a", "ship", 0.9, 20, 60, 80, 120),
    ("a", "harbor", 0.8, 120, 60, 180, 120),
    ("a", "бассейн $x$", None, 220, 60, 280, 120),
    ("b", "unknown", 0.7, 20, 130, 80, 190),
]
FOUND = Detections(
    pd.DataFrame(ROWS, columns=COLUMNS),
    (RunImage("none", 300, 200), RunImage("b", 300, 200), RunImage("a", 300, 200)),
    ("ship", "harbor"),
)


def has(pixels, colour):
    return (pixels == ImageColor.getrgb(colour)).all(axis=-1).any()


def test_each_class_has_its_own_colour_on_its_boxes_and_in_the_legend():
    pixels = np.asarray(pictures.picture_of(SCENE, FOUND, "a", 300, legend=True))
    order = pictures.palette_order(FOUND)
    used = [colours.box_colour(name, order) for name in order]
    assert len(set(used)) == 3
    for colour, x in zip(used, (20, 120, 220), strict=True):
        assert has(pixels[90, x : x + 2], colour)
        assert has(pixels[200:], colour)
    assert not has(pixels, colours.NOVEL)
    assert pictures.picture_of(SCENE, FOUND, "a", 300).size == (300, 200)


def test_a_legend_holds_a_long_name_beside_a_thin_picture():
    thin = ArrayScene(np.zeros((200, 20, 3), np.uint8))
    found = replace(FOUND, table=FOUND.table.assign(label="泳池" + "x" * 500))
    pixels = np.asarray(pictures.picture_of(thin, found, "a", 200, legend=True))
    assert 100 < pixels.shape[1] < 800
    assert has(pixels[200:], "white")
    assert not has(pixels[200:, -3:], "white")


def test_a_character_that_no_font_has_is_written_as_its_code():
    assert fonts.legible("λίμνη\n\U0010fffd") == "λίμνη [U+10FFFD]"


def test_the_most_telling_image_mixes_known_and_unknown_objects():
    assert pictures.telling_images(FOUND) == [2, 1, 0]
    labels = [("ship", "x", "x"), (), ("ship",)]
    images = tuple(replace(i, labels=n) for i, n in zip(FOUND.images, labels, strict=True))
    assert pictures.telling_images(replace(FOUND, images=images)) == [0, 2, 1]
