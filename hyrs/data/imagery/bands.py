"""Tell which of a raster's bands are red, green, blue and alpha."""

import re
from collections.abc import Sequence

COLOURS = "red", "green", "blue"
OTHER_LIGHT = re.compile("edge|infra|near|coastal|deep|violet")  # As in "red edge".


def colour_bands(tags: Sequence[str], descriptions: Sequence[str | None]) -> list[int] | None:
    """Band numbers, from 1. None where there are too many to guess."""
    tagged = [tags.index(colour) + 1 for colour in COLOURS if colour in tags]
    # GDAL tags the first three bands of any 8-bit file so, whatever its maker called them.
    if len(tagged) == 3 and tagged != [1, 2, 3]:
        return tagged
    words = [re.findall(r"[a-z]+|\d+", (text or "").lower()) for text in descriptions]
    if found := _by_colour(words) or _by_number(descriptions) or (len(tagged) == 3 and tagged):
        return found
    alphas = alpha_bands(tags, descriptions)
    others = [band for band in range(1, len(tags) + 1) if band not in alphas] or [1]
    return None if len(others) > 4 else others[: 3 if len(others) >= 3 else 1]


def alpha_bands(tags: Sequence[str], descriptions: Sequence[str | None]) -> list[int]:
    names = zip(tags, [(text or "").strip().lower() for text in descriptions], strict=True)
    return [band for band, pair in enumerate(names, start=1) if "alpha" in pair]


def _by_colour(words: list[list[str]]) -> list[int] | None:
    """Of "green" and "green_i", the plainer name is the band that is meant."""
    chosen = []
    for colour in COLOURS:
        named = [
            (len(name), band)
            for band, name in enumerate(words, start=1)
            if (colour in name or name == [colour[0]]) and not OTHER_LIGHT.search("".join(name))
        ]
        chosen.append(min(named)[1] if named else 0)
    return chosen if all(chosen) and len(set(chosen)) == 3 else None


def _by_number(descriptions: Sequence[str | None]) -> list[int] | None:
    """Sentinel-2 and Landsat 8 call them B4, B3 and B2. With a B1, the sensor may be another."""
    matches = [re.fullmatch(r"(?:SR_)?B0?(\d+A?)", (text or "").upper()) for text in descriptions]
    numbers = [match and match[1] for match in matches]
    if {"2", "3", "4"} <= set(numbers) and ("1" not in numbers or "8A" in numbers):
        return [numbers.index(number) + 1 for number in "432"]
    return None
