"""Fonts for users' names, in whatever script they are written."""

from functools import cache

from matplotlib import font_manager

DEFAULT = "DejaVu Sans"  # Comes with matplotlib, and has Greek, Cyrillic, Arabic and Hebrew.


def families_for(text: str) -> list[str]:
    """The default font, then the installed ones that have the characters that it lacks."""
    families = [DEFAULT, *map(_family_with, text)]
    return [family for family in dict.fromkeys(families) if family]


def file_for(text: str) -> str:
    """Pillow takes one font for a text. That of a rarer script has the Latin letters too."""
    return _file(families_for(text)[-1])


def legible(text: str) -> str:
    """On one line. A character that no font has is written as its code, so names stay distinct."""
    return "".join(c if _family_with(c) else f"[U+{ord(c):04X}]" for c in " ".join(text.split()))


@cache
def _family_with(character: str) -> str | None:
    return next((family for family in _families() if _has(family, character)), None)


def _has(family: str, character: str) -> bool:
    return bool(font_manager.get_font(_file(family)).get_char_index(ord(character)))


def _file(family: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[family]))


@cache
def _families() -> list[str]:
    # Last Resort has every character, as an empty frame.
    fonts = font_manager.fontManager.ttflist
    names = {font.name for font in fonts if not font.name.lstrip(".").startswith("Last")}
    return [DEFAULT, *sorted(names - {DEFAULT}, key=lambda name: ("Sans" not in name, name))]
