"""Send regions of scenes to a Dask cluster, whose workers run the same code as a local run."""

import operator
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from hyrs.analysis.run import Runs
from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.mosaic import Mosaic
from hyrs.data.imagery.scene import Bands, Scene, Unreadable
from hyrs.detector import Detector
from hyrs.errors import HyrsError
from hyrs.model.scan import Region
from hyrs.rules import Thresholds

# A file with its bands and its time, or the files of a mosaic that one region needs.
Source = tuple[Path, Bands | None, int] | Mosaic


class Cluster:
    def __init__(self, client: Any, model: str, identity: str, device: str) -> None:
        self._client, self._model = client, (model, identity, device)

    @property
    def threads(self) -> int:
        return sum(self._client.nthreads().values())

    def scan(self, thresholds: Thresholds, work: Iterable[tuple[Source, Region]]) -> Iterator[Runs]:
        """In order. Dask runs again whatever a lost worker had."""
        from distributed import KilledWorker

        tasks = deque(
            (source, self._submit(partial(_scan, self._model, source, region, thresholds)))
            for source, region in work
        )
        try:
            while tasks:
                source, task = tasks.popleft()
                if isinstance(result := task.result(), HyrsError):
                    raise result
                yield result
        except KilledWorker as error:
            where = source.names[0] if isinstance(source, Mosaic) else source[0]
            raise Unreadable(f"Workers keep dying on {where}. Give each thread 2 GB.") from error
        except ModuleNotFoundError as error:
            raise HyrsError(f"A worker lacks {error.name}. Install HyRS on each.") from error

    def _submit(self, work: Callable[[], object]) -> Any:
        """The scheduler unpickles every task. Given the work as bytes, it needs no HyRS."""
        loaded = self._client.submit(pickle.loads, pickle.dumps(work), pure=False)
        return self._client.submit(operator.call, loaded, key=f"scan-{loaded.key.split('-', 1)[1]}")


@contextmanager
def connect(address: str, model: str, detector: Detector, device: str) -> Iterator[Cluster]:
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False)
    except ModuleNotFoundError as error:
        raise HyrsError('--scheduler needs Dask: pip install "dask[distributed]"') from error
    except (OSError, ValueError) as error:
        raise HyrsError(f"No Dask scheduler answers at {address}. Check the address.") from error
    with client:
        where = str(detector.folder.absolute()) if Path(model).expanduser().exists() else model
        yield Cluster(client, where, detector.identity, device)


def _scan(
    model: tuple[str, str, str],
    source: Source,
    region: Region,
    thresholds: Thresholds,
) -> Runs | HyrsError:
    try:
        scene = source if isinstance(source, Mosaic) else _scene(*source)
        return _detector(*model).scan(scene, region, thresholds)
    except HyrsError as error:  # A bare copy, since GDAL's errors behind it cannot be unpickled.
        return type(error)(*map(str, error.args))


@lru_cache(2)
def _detector(model: str, identity: str, device: str) -> Detector:
    detector = Detector(model, device)
    if detector.identity != identity:
        raise HyrsError(f"A worker has another version of HyRS or of {model}. Install the same.")
    return detector


@lru_cache(4)
def _scene(path: Path, bands: Bands | None, _modified: int) -> Scene:
    return open_scene(path, bands)
