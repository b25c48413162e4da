"""Saving a JSON file that the window and the command line may both change."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock

from inglenook.atomic_write import write_atomically
from inglenook_engine.errors import InglenookError


@contextmanager
def locked(path: Path, contents: str) -> Iterator[None]:
    """Keep other processes from saving the file. `contents` names it in an error."""
    try:
        with FileLock(path.with_suffix(".lock")):
            yield
    except OSError as error:
        raise InglenookError(
            f"{contents} cannot be saved to {path}: {error.strerror}. "
            "Check that the disk has room and that you may write to the folder."
        ) from None


def write_json(path: Path, content: bytes, *, was_damaged: bool) -> None:
    """Replace the file with `content`, indented. A damaged file is first copied aside."""
    if was_damaged:
        write_atomically(path.with_suffix(".damaged"), path.read_bytes())
    write_atomically(path, msgspec.json.format(content))
