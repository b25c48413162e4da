"""The files of `inglenook ask --file`: read as a chat would read them, and stored in none."""

from collections.abc import Sequence
from pathlib import Path

from rich.status import Status

from inglenook.chats.prompt.images import Sight
from inglenook.documents import prompt_text
from inglenook.documents.extraction import extract
from inglenook.documents.records import (
    Attachment,
    Coverage,
    Document,
    LeftOut,
    Skipped,
    SourcePassage,
    list_left_out,
)
from inglenook.documents.search import EMBEDDER
from inglenook.images.records import ImageData
from inglenook.images.scaling import ScaledImages
from inglenook.models.library import Library
from inglenook.models.library_model import LibraryModel
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import ModelInfo
from inglenook_engine.weights.projector import Projector

MOST_NAMED = 20


def why_unseen(model: LibraryModel, library: Library, choose: str) -> str:
    """Empty if the model sees images. `choose` is how another is chosen, as in "Add --model"."""
    if model.sees_images:
        return ""
    if other := library.seeing_model(instead_of=model):
        remedy = f"{choose} {other.name}, which can."
    elif model.usually_sees and model.repo:
        remedy = f"Run `inglenook models pull {model.repo} --vision`."
    else:
        remedy = "Pull a model that can."
    return f"{model.name} cannot see images. {remedy}"


class AskedFiles:
    def __init__(self, paths: Sequence[Path], read_all: bool) -> None:
        self.read_all, self.given = read_all, bool(paths)
        self._paths = paths
        self._documents: dict[str, Document] = {}
        self._skipped: list[Skipped] = []
        self._left_out: list[LeftOut] = []
        self._images: dict[str, bytes] = {}
        self._scaled = ScaledImages(self._read_image)

    async def extract(self, status: Status, cannot_see: str) -> tuple[Attachment, ...]:
        """Read the files, and print why any were skipped. Raises if all of them were.

        `cannot_see` is empty if the model sees images. Otherwise it says so, with the remedy.
        """

        def take(item: Document | Skipped) -> None:
            if isinstance(item, Skipped):
                self._skipped.append(item)
            elif cannot_see and not item.text:
                name, what = (
                    item.attachment.name,
                    "scanned" if item.attachment.pages else "an image",
                )
                self._skipped.append(Skipped(name, f"{name} is {what}, and {cannot_see}"))
            elif item.attachment.document not in self._documents:
                for image in item.images:
                    self.keep_image(image)
                if item.attachment.is_image and item.attachment.unread:
                    status.console.print(f"Only the first frame of {item.attachment.name} is sent.")
                others = (document.attachment for document in self._documents.values())
                self._documents[item.attachment.document] = item.named_apart(others)

        if not self._paths:
            return ()
        await extract(
            self._paths,
            take,
            lambda _, done: status.update(f"Reading files {done:.0%}"),
            self._left_out.extend,
        )
        lines = [each.message for each in self._skipped]
        if self._left_out:
            lines.append(
                f"Left out: {list_left_out(self._left_out, MOST_NAMED)}. "
                "To send one, name it with --file."
            )
        if not self._documents:
            raise InglenookError(" ".join(lines))
        for line in lines:
            status.console.print(line)
        return tuple(document.attachment for document in self._documents.values())

    async def load(self, files: Sequence[Attachment]) -> list[Document]:
        return [self._documents[file.document] for file in files]

    def keep_image(self, image: ImageData) -> None:
        self._images[image.id] = image.content

    def sight(self, projector: Projector | None, info: ModelInfo) -> Sight:
        return Sight(info.sees_images, projector, self._scaled.load)

    async def _read_image(self, image: str) -> bytes:
        return self._images[image]

    def account(self, coverage: Coverage) -> str:
        """How much of the files the model read, and how to have it read more."""
        advice = ""
        if any(share.of_passages for share in coverage.shares):
            advice = " --read-all goes through all of it."
            if coverage.way != "meaning" and not coverage.warning:
                advice += f" To search by meaning too, run `inglenook models pull {EMBEDDER}`."
        return prompt_text.account(coverage) + advice

    def as_json(self, coverage: Coverage | None, called: list[SourcePassage]) -> dict[str, object]:
        """`called` are the passages that tool calls quoted."""
        skipped = [{"file": each.name, "reason": each.message} for each in self._skipped]
        skipped += ({"file": e.name, "reason": f"Left out: {e.reason}."} for e in self._left_out)
        if coverage is None:
            return {"sources": [], "skipped": skipped} if skipped else {"sources": []}
        sources = [
            {
                "file": source.name,
                "page": source.page or None,
                "line": source.line or None,
                "text": self._documents[source.document].text[source.start : source.end],
            }
            for source in dict.fromkeys((*coverage.sources, *called))
        ]
        shares = {s.file.name: round(s.fraction, 6) for s in coverage.shares}
        unread = {s.file.name: dict(s.file.unread) for s in coverage.shares if s.file.unread}
        return {
            "sources": sources,
            "way": coverage.way,
            "shares": shares,
            "skipped": skipped,
            "unread": unread,
        }
