"""What a count keeps from the moment when its cells were drawn: three Parquet files."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from hyrs.analysis.cells import Cells, Ground
from hyrs.analysis.estimates import Draw
from hyrs.errors import HyrsError
from hyrs.paths import atomic

FILES = ("ground.parquet", "cells.parquet", "layer.parquet")


@dataclass(frozen=True)
class Frozen:
    grid: Cells
    drawn: Draw
    layer: pd.DataFrame  # The boxes of the counted classes.
    fingerprints: dict[str, str]  # Of the images that have cells.

    @cached_property
    def detected(self) -> dict[str, np.ndarray]:
        """Each class's boxes in each cell."""
        classes = list(self.layer["label"].unique())
        return dict(zip(classes, self.grid.counts(self.layer, classes).T, strict=True))

    def save(self, folder: Path) -> None:
        grounds = pd.DataFrame(
            [
                (name, self.fingerprints[name], *ground.size, ground.shape.wkb)
                for name, ground in self.grid.grounds.items()
            ],
            columns=["image", "fingerprint", "width", "height", "shape"],
        )
        folder.mkdir(parents=True)
        tables = grounds, pd.DataFrame(vars(self.drawn)), self.layer
        for name, table in zip(FILES, tables, strict=True):
            with atomic(folder / name) as scratch:
                table.to_parquet(scratch, index=False)


@lru_cache(2)
def load(folder: Path, side: float) -> Frozen:
    try:
        images, order, layer = (pd.read_parquet(folder / name) for name in FILES)
    except (OSError, ValueError) as error:
        raise HyrsError(
            f"Cannot read the count's cells in {folder}. Restore that folder, or draw new cells."
        ) from error
    grounds = {
        name: Ground(name, (width, height), shapely.from_wkb(shape))
        for name, _, width, height, shape in images.itertuples(index=False)
    }
    drawn = Draw(**{str(name): column.to_numpy() for name, column in order.items()})
    fingerprints = dict(zip(images["image"], images["fingerprint"], strict=True))
    return Frozen(Cells(grounds, side), drawn, layer, fingerprints)
