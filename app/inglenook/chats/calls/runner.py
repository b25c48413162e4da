"""Offers one reply its tools, and takes each of its calls through approval to a result."""

from collections.abc import Awaitable, Callable, Sequence
from urllib.parse import urlsplit

from msgspec.structs import replace

from inglenook.chats.calls import file_tools
from inglenook.chats.calls.step import CallStep, Decision
from inglenook.chats.prompt.builder import PromptSource
from inglenook.chats.records import Message
from inglenook.documents.records import Attachment
from inglenook.documents.search import PassageSearch
from inglenook.faults import report_fault
from inglenook.images.prepare import decode_for_chat
from inglenook.images.records import ImageData
from inglenook.tools.records import FILES, OfferedTool, ToolOffer
from inglenook.tools.toolbox import Toolbox
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import MOST_TOOLS
from inglenook_engine.text.tokens import well_formed

Approve = Callable[[CallStep], Awaitable[Decision]]
"""Asks the user about a call. Stop cancels the wait."""
Save = Callable[[], Awaitable[bool]]
"""Stores the reply as it stands, and returns whether that worked."""

_NOT_SAVED = "The call was not run, because the chat could not be saved first."
_TURNED_OFF = "The call was not run, because the user has turned this tool off."


def with_file_tools(offer: ToolOffer, names: Sequence[str], branch: Sequence[Message]) -> ToolOffer:
    """Add the file tools if they are on and have something to read, and keep to the limit."""
    tools, problems = offer.tools, offer.problems
    if FILES in names and _files(branch):
        tools = (*file_tools.TOOLS, *tools)
    if over := tools[MOST_TOOLS:]:
        problems += (f"{len(over):,} tools are past the limit of {MOST_TOOLS}. Turn some off.",)
    return ToolOffer(tools[:MOST_TOOLS], problems)


def remote_host(toolbox: Toolbox, source: str) -> str:
    """The other computer that a source's calls go to, if there is one."""
    config = toolbox.servers.value.servers.get(source)
    if config is None or not config.enabled or config.on_this_computer:
        return ""
    return urlsplit(config.url).hostname or ""


class CallRunner:
    def __init__(
        self,
        toolbox: Toolbox,
        search: PassageSearch,
        approve: Approve,
        save: Save | None = None,
        *,
        keep_image: Callable[[ImageData], object],
        is_on: Callable[[str], bool] = lambda _: True,
    ) -> None:
        """`is_on` says whether a source is still on, as the user may turn it off during a reply."""
        self._keep_image, self._is_on = keep_image, is_on
        self._toolbox, self._search, self._approve, self._save = toolbox, search, approve, save
        self._offered: dict[str, OfferedTool] = {}

    async def offer(self, source: PromptSource) -> ToolOffer:
        """The tools that are on for the chat. This starts their servers."""
        names, self._source = source.settings.tools, source
        offer = with_file_tools(await self._toolbox.offer(names), names, source.branch)
        self._offered = {tool.name: tool for tool in offer.tools}
        return offer

    def described(self, call: CallStep) -> CallStep:
        """The call, with the source of its tool and where its arguments would go."""
        if not (tool := self._offered.get(call.name)):
            return call
        places = {source.name: source.place for source in self._toolbox.sources.value}
        place, host = places.get(tool.source, ""), remote_host(self._toolbox, tool.source)
        return replace(call, source=tool.source, tool=tool.own_name, place=place, host=host)

    async def run(self, call: CallStep, room: int, show: Callable[[CallStep], None]) -> CallStep:
        """Return the call with a result of about `room` characters at most.

        `show` is given each state that the call passes through on the way.
        """
        if not (tool := self._offered.get(call.name)):
            return replace(call, state="failed", result=f"There is no tool named {call.name}.")
        if not self._is_on(tool.source):
            return replace(call, state="skipped", result=_TURNED_OFF)
        if await self._toolbox.needs_approval(tool):
            show(call := replace(call, state="asking"))
            call = replace(call, decision=await self._approve(call))
            if call.decision == "deny":
                return replace(call, state="denied")
        show(call := replace(call, state="running"))
        if call.decision == "always":
            try:
                await self._toolbox.allow_always(tool)
            except InglenookError as error:
                report_fault(f"{tool.own_name} is allowed only this once. {error}")
                call = replace(call, decision="once")
        # The call is on disk before it can take effect, so that no crash can hide it.
        if self._save and not await self._save():
            return replace(call, state="failed", result=_NOT_SAVED, host="")
        if tool.source == FILES:
            return await self._quote_files(call, room)
        result = await self._toolbox.call(tool, call.arguments, room)
        images = await decode_for_chat([(image.content, call.name) for image in result.images])
        for _, data in images:
            self._keep_image(data)
        return replace(
            call,
            state="failed" if result.is_error else "done",
            result=well_formed(result.text),
            cut=result.cut,
            images=tuple(info for info, _ in images),
            images_left_out=len(result.images) - len(images),
        )

    async def _quote_files(self, call: CallStep, room: int) -> CallStep:
        try:
            documents = await self._source.load_documents(_files(self._source.branch))
            quoted = await file_tools.run(call.name, call.arguments, documents, self._search, room)
        except InglenookError as error:
            return replace(call, state="failed", result=str(error))
        return replace(call, state="done", result=quoted.text, sources=quoted.sources)


def _files(branch: Sequence[Message]) -> list[Attachment]:
    return list(
        {f.document: f for message in branch for f in message.attachments if f.characters}.values()
    )
