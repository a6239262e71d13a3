"""`hyrs app`."""

from pathlib import Path
from typing import Annotated

import typer


def app(
    port: Annotated[int | None, typer.Option(help="8501, or the next free one.")] = None,
) -> None:
    """Start the app."""
    from streamlit.web import cli as streamlit

    package = Path(__file__).parents[1]
    root = package / "_ui" if (package / "_ui").is_dir() else package.parent  # Wheel or checkout.
    streamlit.main(
        ["run", str(root / "app" / "Home.py"), *([f"--server.port={port}"] * bool(port))]
    )
