"""Open WebUI's export: `chat-export-….json`."""

import html
import re

from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.records import ForeignChat, Node
from inglenook.transfer.importing.text import (
    content_of,
    paragraphs,
    placeholder,
    placeholders_in,
    unknown,
    without_thoughts,
)

NAME = "Open WebUI"

_DETAILS = re.compile(
    r'<details type="(reasoning|tool_calls|code_interpreter)"[^<>]*>\s*'
    r"(?:<summary>[^<]*</summary>)?(.*?)(?:</details>\s*|\Z)",
    re.DOTALL,
)
_QUOTE = re.compile(r"^> ?", re.MULTILINE)
_CODE_OR_CITATION = re.compile(r"(```.*?```|`[^`\n]*`)| ?(?:\[\d{1,3}(?:, ?\d+)*\])(?!\()", re.S)


def recognises(export: Fields) -> bool:
    chat = export.part("chat") or export
    return "messages" in chat.part("history") or ("models" in chat and "messages" in chat)


def read(export: Fields) -> ForeignChat:
    chat = export.part("chat") or export
    nodes = [
        _node(name, Fields(message).id("parentId") or None, Fields(message))
        for name, message in chat.part("history", "messages").raw.items()
    ]
    if not nodes:
        for number, message in enumerate(chat.parts("messages")):
            parent = nodes[-1].id if nodes else None
            nodes.append(_node(message.id("id") or str(number), parent, message))
    return ForeignChat(
        id=export.id("id") or chat.id("id"),
        title=export.text("title") or chat.text("title"),
        created=export.time("created_at") or chat.time("timestamp"),
        updated=export.time("updated_at"),
        pinned=bool(export.get("pinned")),
        model=next((name for name in chat.values("models") if isinstance(name, str)), ""),
        system_prompt=chat.text("params", "system") or chat.text("system"),
        nodes=nodes,
        leaf=chat.id("history", "currentId"),
    )


def _node(name: str, parent: str | None, message: Fields) -> Node:
    role, text, reasoning = message.word("role"), content_of(message), ""
    if role == "assistant":
        reasoning = paragraphs(
            _QUOTE.sub("", html.unescape(inside)).strip()
            for kind, inside in _DETAILS.findall(text)
            if kind == "reasoning"
        )
        text, reasoning = without_thoughts(role, _DETAILS.sub("", text), reasoning)
        answer, thoughts = _output(message)
        # Some versions also copy the answer into `content`, and an edit may change that copy alone.
        text = paragraphs([text, *placeholders_in(answer)]) if text.strip() else answer
        reasoning = thoughts or reasoning
        if message.get("sources") or message.get("citations"):
            text = _CODE_OR_CITATION.sub(r"\1", text)
    files = [
        placeholder("Image" if file.word("type") == "image" else "File", file.text("name"))
        for file in message.parts("files")
    ]
    return Node(
        id=name,
        parent=parent,
        role=role,
        text=paragraphs([*files, text]),
        reasoning=reasoning,
        created=message.time("timestamp"),
        model=message.text("model"),
        state="stopped" if role == "assistant" and message.get("done") is False else "complete",
    )


def _output(message: Fields) -> tuple[str, str]:
    """The answer and the reasoning in `output`, a list of items as in OpenAI's Responses API."""
    answer, thoughts = [], []
    for item in message.parts("output"):
        kind = item.word("type")
        if kind == "message":
            answer.append(content_of(item))
        elif kind == "reasoning":
            thoughts.append(content_of(item) or content_of(item, "summary"))
        elif kind == "image_generation_call":
            answer.append(placeholder("Image"))
        elif not kind.endswith(("_call", "_call_output", "code_interpreter")):
            answer.append(unknown(kind))
    return paragraphs(answer), paragraphs(thoughts)
