"""`hyrs download`."""

from typing import Annotated, Literal

import typer

from hyrs.cli.options import tell


def download(dataset: Annotated[Literal["nwpu"], typer.Argument()]) -> None:
    """Fetch NWPU VHR-10 (77 MB) into your data directory, and print its folder."""
    from tqdm import tqdm

    from hyrs.data.labels.download import TERMS, download_nwpu

    tell(TERMS)
    with tqdm(desc=dataset, unit="B", unit_scale=True) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total or None
            bar.update(done - bar.n)

        root = download_nwpu(progress)
    typer.echo(root)
