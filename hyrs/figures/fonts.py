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
    return _files()[families_for(text)[-1]]


def legible(text: str) -> str:
    """On one line. A character that no font has is written as its code, so names stay distinct."""
    return "".join(c if _family_with(c) else f"[U+{ord(c):04X}]" for c in " ".join(text.split()))


@cache
def _family_with(character: str) -> str | None:
    for family, file in _files().items():
        if font_manager.get_font(file).get_char_index(ord(character)):
            return family
    return None


@cache
def _files() -> dict[str, str]:
    """Each family's plain font, the default first and then those without serifs."""
    plain = {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist[::-1]
        if (font.style, font.stretch) == ("normal", "normal") and font.weight in (400, "normal")
        # Last Resort has every character, as an empty frame.
        if not font.name.lstrip(".").startswith("Last")
    }
    order = sorted(plain, key=lambda name: (name != DEFAULT, "Sans" not in name, name))
    return {name: plain[name] for name in order}
