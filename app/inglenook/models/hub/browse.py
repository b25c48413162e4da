"""Looking before downloading: search, a repository's quantisations, and suggestions."""

import asyncio
from collections.abc import Sequence
from importlib.resources import files

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from inglenook.models.fits import Fit, fit_by_size, fit_of
from inglenook.models.hub import checking, client, offers
from inglenook.models.hub.client import (
    Hub,
    NeedsTokenError,
    NotOnHubError,
    RepositoryHit,
    TransientError,
)
from inglenook.models.hub.offers import Offer
from inglenook.models.hub.specs import Spec
from inglenook.models.units import size_text
from inglenook.tasks import run_on_own_loop
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import Device, LoadOptions
from inglenook_engine.weights.header import Header

BRISK_ON_A_CPU = 4
"""The most active weights, in billions, for a suggestion that does not fit a GPU."""
FIRST_DOWNLOAD_WITHOUT_GPU = 6e9
_NOT_CHAT = ("image", "video", "speech", "audio", "feature-extraction", "similarity", "ranking")


class NothingToSuggestError(InglenookError):
    """The Hub answered, but no model of the catalogue suits."""


class DownloadChoice(Struct, frozen=True):
    spec: Spec
    offer: Offer
    fit: Fit
    recommended: bool = False


class CatalogueEntry(Struct, frozen=True):
    """A line of the catalogue, which runs from the least capable model to the most."""

    repo: str
    quantisation: str
    title: str
    maker: str
    active_billions: float
    gigabytes: float
    """Roughly the file's size, for use before the Hub is asked."""

    @property
    def size(self) -> int:
        return int(self.gigabytes * 1e9)

    @property
    def spec(self) -> Spec:
        return Spec(self.repo, self.quantisation)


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
            header = None
            if exact and not offers.offers(spec, listed)[0].converted:
                usual = Spec(spec.repo, revision=spec.revision)
                offer, header, listed = await checking.confirmed(server, usual, listed)
                header = await _whole_header(server, spec, offer, header)
            found = offers.offers(spec, listed)
            named = offers.choose(spec, listed) if spec.quantisation or spec.file else None
            if named and named not in found:
                found = sorted([*found, named], key=lambda offer: offer.size)
        made = [_choice(spec, offer, header, devices) for offer in found]
        best = named or (one.offer if (one := _best(made)).fit.verdict != "too_big" else None)
        label = best and best.quantisation
        return [replace(choice, recommended=choice.offer.quantisation == label) for choice in made]

    return await run_on_own_loop(work)


async def suggestions(devices: Sequence[Device]) -> list[Suggestion]:
    """The catalogue's best for this machine, then a more capable one and a quicker one.

    Where there is none, `NothingToSuggestError` gives the reason.
    """

    async def look(server: Hub, entry: CatalogueEntry) -> Suggestion | InglenookError:
        spec = entry.spec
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
    errors = [answer for answer in answers if isinstance(answer, InglenookError)]
    if not (usable := [one for one in found if _runs_well(one.entry, one.choice.fit)]):
        raise _why_nothing(found, errors)
    place = _place_of_best([(one.choice.offer.size, one.choice.fit) for one in usable])
    first = replace(usable[place], choice=replace(usable[place].choice, recommended=True))
    return [first, *usable[place + 1 :][-1:], *reversed(usable[:place])][:3]


def best_for(devices: Sequence[Device]) -> CatalogueEntry | None:
    """The first of `suggestions`, by the catalogue's own sizes. It does not use the network."""
    usable = [each for each in catalogue() if _runs_well(each, fit_by_size(each.size, devices))]
    sizes = [(each.size, fit_by_size(each.size, devices)) for each in usable]
    return usable[_place_of_best(sizes)] if usable else None


def catalogue() -> list[CatalogueEntry]:
    listed = files("inglenook_resources") / "catalogue.json"
    return msgspec.json.decode(listed.read_bytes(), type=list[CatalogueEntry])


def _why_nothing(found: list[Suggestion], errors: list[InglenookError]) -> InglenookError:
    if troubles := [e for e in errors if not isinstance(e, NotOnHubError | NeedsTokenError)]:
        return min(troubles, key=lambda error: not isinstance(error, TransientError))
    if not found:
        return NothingToSuggestError(
            "None of the usual models can be fetched: they have been moved or now need a token, "
            "or this mirror lacks them. Search for a model."
        )
    least = min(found, key=lambda one: one.choice.fit.memory)
    if least.choice.fit.verdict != "too_big":
        return NothingToSuggestError(
            "The usual models that can be fetched would be slow without a larger GPU. "
            "Search for a smaller model."
        )
    return NothingToSuggestError(
        f"The smallest, {least.entry.title}, needs about {size_text(least.choice.fit.memory)}, "
        "which is more memory than is free. Close other programs, or search for a smaller model."
    )


def _may_chat(task: str) -> bool:
    return task.endswith("-text") or not any(word in task for word in _NOT_CHAT)


def _runs_well(entry: CatalogueEntry, fit: Fit) -> bool:
    brisk = entry.active_billions <= BRISK_ON_A_CPU
    return fit.verdict == "gpu" or (brisk and fit.verdict != "too_big")


def _place_of_best(models: list[tuple[int, Fit]]) -> int:
    """Given sizes and fits, the last model that fits a GPU, or else the last modest download."""
    easy = [at for at, (_, fit) in enumerate(models) if fit.verdict == "gpu"]
    easy = easy or [at for at, (size, _) in enumerate(models) if size <= FIRST_DOWNLOAD_WITHOUT_GPU]
    return easy[-1] if easy else 0


def _best(made: list[DownloadChoice]) -> DownloadChoice:
    """Choose the default quantisation, or a smaller one of 3 bits or more if that fits better."""
    usual = offers.usual([choice.offer for choice in made])
    near = [c for c in reversed(made) if 0.75 * usual.size <= c.offer.size <= usual.size]
    order = ("gpu", "cpu", "partly", "too_big")
    return min(near, key=lambda c: (order.index(c.fit.verdict), c.offer != usual))


async def _whole_header(server: Hub, spec: Spec, offer: Offer, first: Header) -> Header:
    parts = [first, *[await server.header(spec, file) for file in offer.files[1:]]]
    tensors = tuple(tensor for part in parts for tensor in part.tensors)
    return Header(parts[0].metadata, tensors, offer.size)


def _choice(
    spec: Spec, offer: Offer, header: Header | None, devices: Sequence[Device]
) -> DownloadChoice:
    if header:
        offer = checking.without_needless_companions(offer, header)
        # Quantisations of one model differ only in the sizes of their tensors.
        scale = offer.size / max(header.size, 1)
        tensors = tuple(replace(tensor, size=int(tensor.size * scale)) for tensor in header.tensors)
        fit = fit_of(Header(header.metadata, tensors, offer.size), LoadOptions(), devices)
    else:
        fit = fit_by_size(offer.size, devices)
    return DownloadChoice(
        Spec(spec.repo, offer.quantisation.upper(), revision=spec.revision), offer, fit
    )
