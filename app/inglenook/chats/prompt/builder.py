"""Builds the request for a branch. Sending, counting and reading ahead all call `build`."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.calls.limits import is_repeating
from inglenook.chats.prompt.context_sizes import ContextSizes
from inglenook.chats.prompt.files import FileReader, FilesInPrompt, LoadDocuments
from inglenook.chats.prompt.history_cut import CountTokens, Selection
from inglenook.chats.prompt.images import Sight
from inglenook.chats.records import ChatSettings, Message
from inglenook.documents import prompt_text
from inglenook.documents.records import Attachment, Coverage, Document
from inglenook_engine.requests import Priority, Request, Tool, Turn


class PromptSource(Struct, frozen=True):
    """All that a chat contributes to a request."""

    branch: Sequence[Message]
    settings: ChatSettings
    load_documents: LoadDocuments
    chat: str | None = None
    priority: Priority = Priority.NORMAL
    tools: tuple[Tool, ...] = ()
    sight: Sight = Sight()


class BuiltPrompt(Struct, frozen=True):
    selection: Selection
    too_long: list[Attachment]
    """The attached files that do not fit whole."""
    coverage: Coverage | None
    """What the request holds of the attached files. None if it holds nothing of them."""


async def build(
    source: PromptSource,
    context: ContextSizes,
    count: CountTokens,
    reader: FileReader | None = None,
) -> BuiltPrompt:
    """The request for the reply that ends, or would follow, the branch.

    Searching or summarising the files that do not fit is slow and depends on the final question,
    so it is done only when a `reader` is given. Without one, those files are left out.
    """
    settings = source.settings
    base = Request(
        messages=(Turn("system", settings.system_prompt),) * bool(settings.system_prompt.strip()),
        sampling=settings.sampling,
        thinking=settings.thinking,
        reasoning_effort=settings.reasoning_effort,
        json_schema=settings.json_schema,
        tools=source.tools,
        tool_choice=_tool_choice(source),
        priority=source.priority,
        chat=source.chat,
    )
    branch = source.branch
    if not settings.summarise:
        branch = [replace(each, summary=None) if each.summary else each for each in branch]
    files = FilesInPrompt(branch, base, context, count, source.load_documents, source.sight)
    placed = await files.place_whole()
    if placed.too_long and reader:
        selection, coverage = await files.place_excerpts(placed, reader)
        selection = _with_shared_text(selection, source, ())
        return BuiltPrompt(selection, placed.too_long, files.images.covered(coverage))
    whole = prompt_text.covered_whole(placed.whole) if placed.whole else None
    selection = _with_shared_text(placed.selection, source, placed.whole)
    return BuiltPrompt(selection, placed.too_long, files.images.covered(whole))


def _with_shared_text(
    selection: Selection, source: PromptSource, whole: Sequence[Document]
) -> Selection:
    """Mark what a new chat has before its question, since the next one may start with it too."""
    if not source.chat or source.branch[2:]:
        return selection
    text = prompt_text.with_files("", whole) or source.settings.system_prompt
    return replace(selection, request=replace(selection.request, shared_text=text))


def _tool_choice(source: PromptSource) -> Literal["auto", "none", "required"]:
    if not source.tools:
        return "auto"
    if source.branch and (last := source.branch[-1]).role == "assistant" and last.steps:
        return "none" if is_repeating(last) else "auto"
    # Only a reply's first request is made to call, or the reply could never end.
    return "required" if source.settings.require_call else "auto"
