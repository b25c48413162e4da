"""The small file beside each of our downloads. Only a model that has one is ever deleted."""

import contextlib
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from inglenook.atomic_write import write_atomically
from inglenook.models import companions
from inglenook_engine.weights.header import parts_of


class Receipt(Struct, frozen=True, omit_defaults=True):
    repo: str
    deleted_at: float | None = None
    """Set while a deletion can still be undone."""
    companions: tuple[str, ...] = ()
    """The kinds of companion file that were downloaded with the model, and go when it does."""


def read(model: Path) -> Receipt | None:
    try:
        return msgspec.json.decode(_beside(model).read_bytes(), type=Receipt)
    except (OSError, msgspec.DecodeError):
        return None


def write(model: Path, receipt: Receipt) -> None:
    write_atomically(_beside(model), msgspec.json.encode(receipt))


def mark_deleted(model: Path, when: float | None) -> None:
    if receipt := read(model):
        write(model, replace(receipt, deleted_at=when))


def companion_files(model: Path) -> list[Path]:
    receipt = read(model)
    return [companions.place(model, kind) for kind in receipt.companions] if receipt else []


def delete_download(model: Path) -> None:
    receipt = read(model)
    for path in (*companion_files(model), *parts_of(model), _beside(model)):
        path.unlink(missing_ok=True)
    # The repository's folder and its owner's go too, unless something else is in them.
    with contextlib.suppress(OSError):
        if receipt and "/".join(model.parent.parts[-2:]) == receipt.repo:
            for folder in model.parents[:2]:
                folder.rmdir()


def _beside(model: Path) -> Path:
    return model.with_name(f"{model.name}.inglenook")
