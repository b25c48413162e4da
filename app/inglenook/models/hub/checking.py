"""Confirms from headers on the Hub that files are what their names say, before any download."""

from msgspec.structs import replace

from inglenook.models.companions import CompanionKind
from inglenook.models.headers import KIND_WORDS, ModelKind, has_mtp, kind_of
from inglenook.models.hub import listing, offers
from inglenook.models.hub.client import Hub, RemoteFile
from inglenook.models.hub.offers import Offer
from inglenook.models.hub.specs import Spec
from inglenook_engine.errors import InglenookError, ModelFileError
from inglenook_engine.weights.header import Header, check_architecture
from inglenook_engine.weights.projector import Projector

_MOST_TRIES = 4
_HEADER_KINDS: dict[CompanionKind, ModelKind] = {"mtp": "draft", "mmproj": "projector"}


async def confirmed(
    server: Hub, spec: Spec, files: list[RemoteFile]
) -> tuple[Offer, Header, list[RemoteFile]]:
    """The GGUF offer for `spec` that can chat or embed, and the header of its first file.

    A file that turns out to be no model gives way to the next choice. The last value is the
    listing without such files.
    """
    refusals: list[ModelFileError] = []
    offer = offers.choose(spec, files)
    while True:
        first = offer.files[0]
        header = await server.header(spec, first)
        if (kind := kind_of(header)) in ("chat", "embedding", "other"):
            check_architecture(header, first.path)
        if kind in ("chat", "embedding"):
            return without_needless_companions(offer, header), header, files
        words = f"{first.path} cannot chat: it is {KIND_WORDS[kind]}. Choose another model."
        refusals.append(ModelFileError(words))
        files = [file for file in files if file not in offer.files]
        if len(refusals) == _MOST_TRIES or not listing.model_files(files):
            raise refusals[0]
        try:
            offer = offers.choose(spec, files)
        except InglenookError:
            raise refusals[0] from None


def without_needless_companions(offer: Offer, model: Header) -> Offer:
    """A model with MTP layers of its own has no use for a file of them."""
    needless = "mtp" if has_mtp(model) else None
    return replace(offer, companions={k: f for k, f in offer.companions.items() if k != needless})


async def check_companion(
    server: Hub, spec: Spec, kind: CompanionKind, file: RemoteFile, model: Header
) -> None:
    header = await server.header(spec, file)
    check_architecture(header, file.path)
    if (found := kind_of(header)) != _HEADER_KINDS[kind]:
        raise ModelFileError(f"It is {KIND_WORDS[found]}.")
    if kind == "mmproj" and not ((projector := Projector.of(header)) and projector.suits(model)):
        raise ModelFileError("It is not a projector with which this model can see images.")
