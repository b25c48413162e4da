"""Which model `ask` and `chat` use. One on another computer must be named with `--model`."""

from inglenook.models.library import STARTER, Library
from inglenook.models.library_model import LibraryModel, MissingModelError
from inglenook.models.remote import RemoteModel, RemoteModels
from inglenook_engine.errors import InglenookError


async def choose_model(
    name: str | None, library: Library, remote: RemoteModels
) -> LibraryModel | RemoteModel:
    """The model that the user named, or else the library's default."""
    if name is None:
        if model := await library.default():
            return model
        raise InglenookError(f"There is no model yet. Run `inglenook models pull {STARTER}`.")
    for each in remote.all:
        if name in (each.name, f"{each.id}@{each.server}"):
            return each
    try:
        return await library.find(name)
    except MissingModelError as error:
        # A bare id is not enough: it may be meant for a local model that has since been removed.
        meant = (each for each in remote.all if each.id == name or "@" in name)
        if names := ", ".join(f"{each.id}@{each.server}" for each in meant):
            raise MissingModelError(f"{error} On servers: {names}.") from None
        raise
