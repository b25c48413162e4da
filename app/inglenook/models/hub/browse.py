"""Looking before downloading: search, a repository's quantisations, and suggestions."""

import asyncio
from collections.abc import Sequence
from importlib.resources import files

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from inglenook.models.fits import Fit, fit_by_size, fit_of
from inglenook.models.hub import client, offers
from inglenook.models.hub.client import (
    Hub,
    NeedsTokenError,
    NotOnHubError,
    RepositoryHit,
    TransientError,
)
from inglenook.models.hub.offers import Offer
from inglenook.models.hub.specs import Spec
from inglenook.tasks import run_on_own_loop
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import Device, LoadOptions
from inglenook_engine.weights.header import Header, check_architecture

BRISK_ON_A_CPU = 4
"""The most active weights, in billions, for a suggestion that does not fit a GPU."""
FIRST_DOWNLOAD_WITHOUT_GPU = 6e9
_NOT_CHAT = ("image", "video", "speech", "audio", "feature-extraction", "similarity", "ranking")


class DownloadChoice(Struct, frozen=True):
    spec: Spec
    offer: Offer
    fit: Fit
    recommended: bool = False


class CatalogueEntry(Struct, frozen=True):
    """A line of the catalogue, which runs from the least capable model to the most."""

    repo: str
    title: str
    maker: str
    active_billions: float


class Suggestion(Struct, frozen=True):
    entry: CatalogueEntry
    choice: DownloadChoice


async def search(text: str) -> list[RepositoryHit]:
    async def work() -> list[RepositoryHit]:
        async with client.connect() as server:
            return await server.search(text)

    return [hit for hit in await run_on_own_loop(work) if _may_chat(hit.pipeline_tag or "")]


async def choices(spec: Spec, devices: Sequence[Device], *, exact: bool) -> list[DownloadChoice]:
    """List a repository's quantisations, smallest first. `exact` downloads one header for
    the fit."""

    async def work() -> list[DownloadChoice]:
        async with client.connect() as server:
            listed = await server.files(spec)
            found = offers.offers(spec, listed)
            named = offers.choose(spec, listed) if spec.quantisation or spec.file else None
            if named and named not in found:
                found = sorted([*found, named], key=lambda offer: offer.size)
            header = None
            if exact and not found[0].converted:
                header = await _header(server, spec, offers.usual(found))
        made = [_choice(spec, offer, header, devices) for offer in found]
        best = named or (one.offer if (one := _best(made)).fit.verdict != "too_big" else None)
        return [replace(choice, recommended=choice.offer == best) for choice in made]

    return await run_on_own_loop(work)


async def suggestions(devices: Sequence[Device]) -> list[Suggestion]:
    """The catalogue's best for this machine, then a more capable one and a quicker one."""

    async def look(server: Hub, entry: CatalogueEntry) -> Suggestion | InglenookError:
        spec = Spec(entry.repo)
        try:
            offer = offers.choose(spec, await server.files(spec))
        except InglenookError as error:
            return error
        return Suggestion(entry, _choice(spec, offer, None, devices))

    async def work() -> list[Suggestion | InglenookError]:
        async with client.connect() as server:
            return await asyncio.gather(*(look(server, entry) for entry in catalogue()))

    answers = await run_on_own_loop(work)
    found = [answer for answer in answers if isinstance(answer, Suggestion)]
    troubles = [
        a for a in answers if not isinstance(a, Suggestion | NotOnHubError | NeedsTokenError)
    ]
    if troubles and not found:
        raise min(troubles, key=lambda error: not isinstance(error, TransientError))
    usable = [one for one in found if _runs_well(one)]
    if not usable:
        return []
    easy = [one for one in usable if one.choice.fit.verdict == "gpu"]
    easy = easy or [one for one in usable if one.choice.offer.size <= FIRST_DOWNLOAD_WITHOUT_GPU]
    place = usable.index(easy[-1]) if easy else 0
    first = replace(usable[place], choice=replace(usable[place].choice, recommended=True))
    return [first, *usable[place + 1 :][-1:], *reversed(usable[:place])][:3]


def catalogue() -> list[CatalogueEntry]:
    listed = files("inglenook_resources") / "catalogue.json"
    return msgspec.json.decode(listed.read_bytes(), type=list[CatalogueEntry])


def _may_chat(task: str) -> bool:
    return task.endswith("-text") or not any(word in task for word in _NOT_CHAT)


def _runs_well(suggestion: Suggestion) -> bool:
    verdict = suggestion.choice.fit.verdict
    brisk = suggestion.entry.active_billions <= BRISK_ON_A_CPU
    return verdict == "gpu" or (brisk and verdict != "too_big")


def _best(made: list[DownloadChoice]) -> DownloadChoice:
    """Choose the default quantisation, or a smaller one of 3 bits or more if that fits better."""
    usual = offers.usual([choice.offer for choice in made])
    near = [c for c in reversed(made) if 0.75 * usual.size <= c.offer.size <= usual.size]
    order = ("gpu", "cpu", "partly", "too_big")
    return min(near, key=lambda c: (order.index(c.fit.verdict), c.offer != usual))


async def _header(server: Hub, spec: Spec, offer: Offer) -> Header:
    parts = [await server.header(spec, file) for file in offer.files]
    check_architecture(parts[0], spec.repo)
    tensors = tuple(tensor for part in parts for tensor in part.tensors)
    return Header(parts[0].metadata, tensors, offer.size)


def _choice(
    spec: Spec, offer: Offer, header: Header | None, devices: Sequence[Device]
) -> DownloadChoice:
    if header:
        # Quantisations of one model differ only in the sizes of their tensors.
        scale = offer.size / max(header.size, 1)
        tensors = tuple(replace(tensor, size=int(tensor.size * scale)) for tensor in header.tensors)
        fit = fit_of(Header(header.metadata, tensors, offer.size), LoadOptions(), devices)
    else:
        fit = fit_by_size(offer.size, devices)
    return DownloadChoice(
        Spec(spec.repo, offer.quantisation.upper(), revision=spec.revision), offer, fit
    )
