"""Outline a layer in a thread, so that a page can show what is ready and never waits."""

import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from hyrs.analysis.detections import CORNERS, Detections
from hyrs.data.imagery.scene import Scene
from hyrs.errors import HyrsError
from hyrs.outlines.table import OF_THE_BOX, OUTLINE, with_outlines

KEY = ["image", "pixels", *CORNERS]  # All that decides an outline.
AT_ONCE = 40  # Rows.
BAND = 192  # Pixels. Rows are taken band by band, so that those of one crop come together.


class Worker:
    def __init__(self, open: Callable[[str], Scene], device: str) -> None:
        self.error = ""  # Why it has stopped.
        self._open, self._device, self._lock = open, device, threading.Lock()
        self._done: list[pd.DataFrame] = []
        self._waiting: Detections | None = None
        self._thread: threading.Thread | None = None

    @property
    def is_busy(self) -> bool:
        return self._thread is not None

    def outlined(self, detections: Detections, first: str = "") -> Detections:
        """With the outlines that are ready, and null for the others. Those take the place of any
        work that is still to do, starting with the image `first`."""
        pixels = {image.name: image.fingerprint for image in detections.images}
        table = detections.table
        keys = table[["image", *CORNERS]].assign(pixels=table["image"].map(pixels).astype("str"))
        empty = with_outlines(replace(detections, table=keys[:0]), self._open, progress=_ignore)
        with self._lock:
            done = pd.concat([empty.table, *self._done]).drop_duplicates(KEY)
            self._done = [done]
            found = keys.merge(done, "left", KEY).set_axis(table.index)
            missing = keys[found[OUTLINE].isna()].drop_duplicates()
            bands = missing["x1"], missing["y1"] // BAND, missing["image"].factorize()[0]
            order = np.lexsort((*bands, missing["image"] != first))
            self._waiting = replace(detections, table=missing.iloc[order])
            if len(missing) and not self._thread and not self.error:
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()
        new = found[list(empty.table.columns.difference(KEY, sort=False))]
        table = pd.concat([table.drop(columns=OF_THE_BOX, errors="ignore"), new], axis=1)
        return replace(detections, table=table, about=empty.about)

    @property
    def waiting(self) -> int:
        """About how many rows are still to do."""
        return len(waiting.table) if (waiting := self._waiting) else 0

    def stop(self) -> None:
        """After the rows in hand. What is done is kept."""
        with self._lock:
            self._waiting, self.error = None, ""

    def _work(self) -> None:
        try:
            while some := self._next():
                table = with_outlines(some, self._open, self._device, _ignore).table
                with self._lock:
                    self._done.append(table)
        except Exception as error:  # Or the page would start it again for ever.
            is_ours = isinstance(error, HyrsError)
            self.error, self._thread = str(error) if is_ours else repr(error), None
            if not is_ours:
                raise

    def _next(self) -> Detections | None:
        with self._lock:
            if not self._waiting or self._waiting.table.empty:
                self._thread = None
                return None
            table = self._waiting.table
            self._waiting = replace(self._waiting, table=table[AT_ONCE:])
            return replace(self._waiting, table=table[:AT_ONCE])


def _ignore(done: int, total: int) -> None:
    pass
