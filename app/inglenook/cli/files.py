"""The files of `inglenook ask --file`: read as a chat would read them, and stored in none."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace
from rich.console import Console
from rich.status import Status

from inglenook.chats.briefing import Briefing
from inglenook.chats.records import Activity, ChatSettings, Message
from inglenook.documents import reading
from inglenook.documents.extraction import extract
from inglenook.documents.records import Attachment, Coverage, Document, Skipped
from inglenook.documents.search import EMBEDDER, PassageSearch
from inglenook.folders import Folders
from inglenook.models.library import Library
from inglenook.models.loaded import LoadedModels
from inglenook.models.machine import Machine
from inglenook.settings import SettingsFile
from inglenook_engine.connector import Connector
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import Request


class AskedFiles:
    _coverage: Coverage

    def __init__(self, paths: Sequence[Path], read_all: bool) -> None:
        self._paths, self._read_all = paths, read_all
        self._documents: dict[str, Document] = {}
        self._skipped: list[Skipped] = []
        self._console = Console(
            stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    async def brief(
        self,
        request: Request,
        connector: Connector,
        folders: Folders,
        settings: SettingsFile,
        library: Library,
    ) -> Request:
        """`request`, with what its model is to see of the files."""
        with self._console.status("Reading the files") as status:
            starting = connector.start()
            await self._extract(status)
            status.update("Loading the model")
            size = (await starting).context
            await library.scan()
            models = LoadedModels(folders, settings, library, Machine())
            search = PassageSearch(folders, models)
            try:
                chosen, coverage = await self._briefing(request, size, connector).compose(
                    connector, search, None, lambda activity: status.update(_doing(activity))
                )
            finally:
                await models.close()
                await search.index.close()
        assert coverage
        self._coverage = coverage
        return replace(request, messages=chosen.turns)

    def account(self) -> str:
        coverage, advice = self._coverage, ""
        if any(share.of_passages for share in coverage.shares):
            advice = " --read-all goes through all of it."
            if coverage.way != "meaning" and not coverage.warning:
                advice += f" To search by meaning too, run `inglenook models pull {EMBEDDER}`."
        return reading.account(coverage) + advice

    def as_json(self) -> dict[str, object]:
        coverage = self._coverage
        sources = [
            {
                "file": source.name,
                "page": source.page or None,
                "line": source.line or None,
                "text": self._documents[source.document].text[source.start : source.end],
            }
            for source in coverage.sources
        ]
        shares = {s.file.name: round(s.fraction, 6) for s in coverage.shares}
        skipped = [{"file": each.name, "reason": each.message} for each in self._skipped]
        return {"sources": sources, "way": coverage.way, "shares": shares, "skipped": skipped}

    async def _extract(self, status: Status) -> None:
        def take(item: Document | Skipped) -> None:
            if isinstance(item, Skipped):
                self._skipped.append(item)
            elif item.attachment.document not in self._documents:
                others = (document.attachment for document in self._documents.values())
                self._documents[item.attachment.document] = item.named_apart(others)

        await extract(self._paths, take, lambda _, done: status.update(f"Reading files {done:.0%}"))
        lines = [each.message for each in self._skipped]
        if not self._documents:
            raise InglenookError(" ".join(lines))
        for line in lines:
            self._console.print(line)

    def _briefing(self, request: Request, size: int, connector: Connector) -> Briefing:
        *system, question = (turn.content for turn in request.messages)
        files = tuple(document.attachment for document in self._documents.values())
        branch = [
            Message(id="1", parent=None, role="user", text=question, created=0, attachments=files),
            Message(id="2", parent="1", role="assistant", created=0, read_all=self._read_all),
        ]
        settings = ChatSettings(system_prompt="".join(system), sampling=request.sampling)
        return Briefing(branch, settings, size, connector.count_tokens, self._load)

    async def _load(self, files: Sequence[Attachment]) -> list[Document]:
        return [self._documents[file.document] for file in files]


def _doing(activity: Activity) -> str:
    words = "Reading every part" if activity.phase == "parts" else "Searching the files"
    return words if activity.progress is None else f"{words} {activity.progress:.0%}"
