"""Users' text, for the places where Streamlit reads Markdown."""

import re


def plain(text: object) -> str:
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))
