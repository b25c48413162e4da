"""Finds the library's small models that could draft for a larger one."""

import asyncio
from pathlib import Path

from inglenook.models.library import Library
from inglenook.models.library_model import LibraryModel
from inglenook.settings import Settings
from inglenook_engine.weights.draft_plan import SMALLER_BY, active_bytes, drafts_as, mtp_files
from inglenook_engine.weights.header import Header

_OFFERED = 2
"""The engine takes the first that it can use. Each that it tries costs a little time."""
DRAFTER_CRASHED = "The engine crashed, so it now runs with no draft model or MTP layers."


async def draft_models_for(
    model: LibraryModel, library: Library, settings: Settings
) -> tuple[Path, ...] | None:
    """The best first. The engine checks their vocabularies, and whether they fit.

    None means that nothing is to draft but n-grams, and empty that only MTP layers are.
    """
    if not (model.can_chat and settings.engine.speculate):
        return None
    header = library.header(model)
    small = await library.no_larger_than(model.size // SMALLER_BY)
    headers = {each.path: library.header(each) for each in small if each.can_chat}
    best = await asyncio.to_thread(_best, header, headers)
    beside = await asyncio.to_thread(mtp_files, model.path)
    return best if best or beside or drafts_as(header, header, same_file=True) else None


def _best(model: Header, others: dict[Path, Header]) -> tuple[Path, ...]:
    def rank(path: Path) -> tuple[bool, bool, float]:
        """A chat model of the same family agrees most often, and the smallest costs least."""
        other = others[path]
        return (
            not other.chat_template,
            other.architecture != model.architecture,
            active_bytes(other),
        )

    suitable = (path for path, other in others.items() if drafts_as(model, other) == "small_model")
    return tuple(sorted(suitable, key=rank)[:_OFFERED])
