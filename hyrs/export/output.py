"""A file that a user asked for, and what it may replace."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hyrs.errors import HyrsError
from hyrs.paths import atomic, file_digest, home_dir


@dataclass(frozen=True)
class Output:
    """It replaces only an export of the same kind that is as HyRS left it, or with `overwrite`
    any file but an input. Exports are known by their digests, which the data directory keeps."""

    path: Path
    inputs: Collection[Path] = ()
    overwrite: bool = False
    kind: str = "labels"

    def check(self) -> None:
        """Fail before the work, not after it."""
        with self._naming_errors():
            self._check_replaceable()
            self._target.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._target.parent).close()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a scratch path, which becomes the output once it is whole."""
        self.check()
        with self._naming_errors(), atomic(self._target) as scratch:
            # The name that the user gave picks the format, also where it is a link.
            draft = scratch.with_suffix(self.path.suffix)
            try:
                yield draft
                record = self._record(draft)
                self._check_replaceable()  # It may have been saved over in the meantime.
                draft.replace(scratch)
            except BaseException:
                draft.unlink(missing_ok=True)
                raise
            with suppress(OSError):  # With no record, the next run asks for --overwrite.
                record.parent.mkdir(parents=True, exist_ok=True)
                record.touch()

    @property
    def _target(self) -> Path:
        return Path(os.path.realpath(self.path))

    def _check_replaceable(self) -> None:
        path = self.path
        if not path.exists():
            return
        if not path.is_file():
            raise HyrsError(f"Cannot write {path}: it is not a file. Choose another name.")
        if any(_is_same(path, other) for other in self.inputs):
            raise HyrsError(
                f"{path} is one of the inputs, which are never replaced. Choose another name."
            )
        if Path(f"{self._target}-wal").exists():  # SQLite would apply it to the new file.
            raise HyrsError(
                f"{path} is open in another program, which may hold edits in {path.name}-wal. "
                "Close it there, or choose another name."
            )
        if not (self.overwrite or path.stat().st_size == 0 or self._record(path).exists()):
            raise HyrsError(
                f"{path} already exists and holds other data: it is not an export of {self.kind} "
                "as HyRS left it. Choose another name, or add --overwrite to replace it."
            )

    def _record(self, file: Path) -> Path:
        return home_dir() / "exports" / file_digest([file], self.kind)

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise HyrsError(f"Cannot write {self.path}: {cause}.") from error


def _is_same(path: Path, other: Path) -> bool:
    with suppress(OSError):
        return path.samefile(other)
    return False
