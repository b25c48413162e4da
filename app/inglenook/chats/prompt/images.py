"""Puts a chat's images in its prompt, or tells the model which ones it was not shown."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.calls.step import CallStep
from inglenook.chats.prompt.turns import sent_calls, turns_of
from inglenook.chats.records import Message, SentImage
from inglenook.documents.records import Attachment, Coverage, Share
from inglenook.images.records import ImageInfo
from inglenook.images.sizes import Size, for_remote_model, usual_tokens
from inglenook_engine.requests import Image, Turn
from inglenook_engine.weights.projector import Projector


class Sight(Struct, frozen=True):
    """Whether a model sees, and how images reach it."""

    sees: bool = False
    projector: Projector | None = None
    """None for a remote model."""
    load: Callable[[ImageInfo, Size], Awaitable[bytes]] | None = None
    """Gives an image at a size. Without it, images are only estimated."""

    def size(self, image: ImageInfo) -> Size:
        return (self.projector.largest if self.projector else for_remote_model)(*image.size)

    def tokens(self, image: ImageInfo) -> int:
        return (self.projector.tokens if self.projector else usual_tokens)(*self.size(image))


class TurnsWithImages(NamedTuple):
    turns: list[Turn]
    sent: tuple[SentImage, ...]
    unseen: int
    """How many images were left out because the model cannot see."""
    uncounted: int
    """The estimated tokens of images that the turns lack, since the sight loads none."""


class ImagesInPrompt:
    """An image goes in the turn that it came with, before the text. Scanned pages count as a file:
    they stay when old messages are cut, so only as many are sent as fit `room`."""

    def __init__(self, branch: Sequence[Message], sight: Sight, room: int) -> None:
        self._sight = sight
        scans: dict[str, tuple[str, Attachment]] = {}
        for message in branch:
            for file in message.attachments:
                if file.images and file.pages:
                    scans.setdefault(file.document, (message.id, file))
        self._pages: dict[tuple[str, Attachment], list[ImageInfo]] = {}
        """For each scanned file, under the id of its first message, the pages that are shown."""
        for message_id, file in reversed(scans.values()):
            shown = self._pages[message_id, file] = []
            for page in file.images if sight.sees else ():
                if sight.tokens(page) > room:
                    break
                room -= sight.tokens(page)
                shown.append(page)
        self.pinned = {message_id for (message_id, _), shown in self._pages.items() if shown}

    def tokens(self, message: Message) -> int:
        """Roughly what a message's images cost, without any scanned pages."""
        images = [file.images[0] for file in message.attachments if file.is_image]
        images += (image for call in message.calls for image in call.images)
        return sum(map(self._sight.tokens, images)) if self._sight.sees else 0

    async def turns(self, messages: Sequence[Message]) -> TurnsWithImages:
        sight, contents = self._sight, dict[ImageInfo, bytes]()
        openings = self._openings(messages)
        images = [
            each for pieces in openings.values() for each in pieces if not isinstance(each, str)
        ]
        for image in images if sight.sees and sight.load else ():
            assert sight.load
            contents[image] = await sight.load(image, sight.size(image))

        def opened(turn: Turn, owner: Message | CallStep) -> Turn:
            text, placed = "", []
            for piece in openings.get(id(owner), ()):
                if isinstance(piece, str):
                    text += piece
                elif not sight.sees:
                    text += "[An image is here, which you cannot see.]\n"
                elif piece in contents:
                    placed.append(Image(contents[piece], len(text)))
            if not (text or placed):
                return turn
            return replace(turn, content=text + turn.content, images=tuple(placed))

        turns = turns_of(messages, opened)
        if not sight.sees:
            return TurnsWithImages(turns, (), len(images), 0)
        sent = tuple(SentImage(image.id, *sight.size(image)) for image in images)
        return TurnsWithImages(turns, sent, 0, 0 if sight.load else sum(map(sight.tokens, images)))

    def covered(self, coverage: Coverage | None) -> Coverage | None:
        """The coverage of the files' text, with the scanned pages that were shown."""
        if not self._pages:
            return coverage
        coverage = coverage or Coverage(way="whole", shares=(), sources=())
        shares = {share.file.document: share for share in coverage.shares}
        for (_, file), shown in reversed(self._pages.items()):
            share = shares.get(file.document, Share(file, 0))
            shares[file.document] = replace(share, pages_seen=len(shown))
        return replace(coverage, shares=tuple(shares.values()))

    def _openings(self, messages: Sequence[Message]) -> dict[int, list[str | ImageInfo]]:
        """By the `id()` of each message or call, the images and labels that open its turn."""
        openings: dict[int, list[str | ImageInfo]] = {}
        drawn: list[str | ImageInfo] = []
        for message in messages:
            files = [file for file in message.attachments if file.is_image]
            if message.role == "user":
                pieces = openings[id(message)] = [*drawn, *self._scanned_pages(message)]
                named, drawn = bool(pieces or files[1:]), []
                for file in files:
                    pieces += (f"{file.name}:\n", *file.images, "\n") if named else file.images
                continue
            openings |= {id(call): [*call.images] for call in sent_calls(message)}
            # An imported reply may hold images, but models take none in their own turns.
            openings[id(message)] = ["[Image]\n"] * len(files)
            for file in files:
                drawn += "The image in your last reply:\n", *file.images, "\n"
        return openings

    def _scanned_pages(self, message: Message) -> list[str | ImageInfo]:
        pieces: list[str | ImageInfo] = []
        for file in message.attachments:
            if (shown := self._pages.get((message.id, file))) is not None:
                for page in shown:
                    pieces += f"{file.name}, page {page.page}:\n", page, "\n"
                if rest := file.scanned_pages - len(shown):
                    pieces.append(f"[Scanned pages of {file.name} that you cannot see: {rest}.]\n")
        return pieces
