"""The export of llama.cpp's web UI: a session and its messages in lines, or the older JSON."""

from inglenook.chats.records import plain_steps
from inglenook.transfer.importing import calls
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.images import image_sources
from inglenook.transfer.importing.records import HIDDEN, ForeignChat, Node
from inglenook.transfer.importing.text import (
    attachment,
    content_of,
    paragraphs,
    unknown,
    without_thoughts,
)

NAME = "llama.cpp"

_KINDS = {"image": "Image", "audio": "Audio", "video": "Video"}


def is_heading(line: Fields) -> bool:
    return line.word("type") == "session" and ("harness" in line or "currNode" in line)


def is_message(line: Fields) -> bool:
    return line.word("type") == "message" and "role" in line.part("message")


def joined(heading: Fields, lines: list[Fields]) -> Fields:
    return Fields({"conv": heading.raw, "messages": [line.get("message") for line in lines]})


def recognises(chat: Fields) -> bool:
    return isinstance(chat.get("conv"), dict)


def read(chat: Fields) -> ForeignChat:
    nodes: list[Node] = []
    messages = chat.parts("messages")
    for number, message in enumerate(messages):
        role, kind = message.word("role"), message.word("type")
        text, reasoning = without_thoughts(
            role, content_of(message), message.text("reasoningContent")
        )
        if kind == "think" and not reasoning:
            text, reasoning = "", text
        if not text and kind not in ("", "root", "text", "think", "system", "compaction"):
            text = unknown(kind)
        files = [
            attachment(
                file.text("name"),
                file.text("content"),
                _KINDS.get(file.word("type").removesuffix("file"), "File"),
            )
            for file in message.parts("extra")
        ]
        text, made = paragraphs([*files, text]), calls.openai_calls(message.get("toolCalls"))
        previous = nodes[-1].id if nodes else None
        nodes.append(
            Node(
                id=message.id("id") or str(number),
                parent=message.id("parent") or None if "parent" in message else previous,
                role=HIDDEN if kind in ("root", "compaction") else role,
                text=text,
                steps=calls.if_any_calls([*plain_steps(text, reasoning), *made]),
                answers=message.id("toolCallId") if role == "tool" else None,
                reasoning=reasoning,
                images=image_sources(text, message.get("extra"), message.get("content")),
                created=message.time("timestamp"),
                model=message.text("model"),
                step=role == "assistant" and (kind == "think" or bool(message.get("toolCalls"))),
            )
        )
    return ForeignChat(
        id=chat.id("conv", "id") or (messages[0].id("convId") if messages else ""),
        title=chat.text("conv", "name"),
        updated=chat.time("conv", "lastModified"),
        pinned=bool(chat.get("conv", "pinned")),
        nodes=nodes,
        leaf=chat.id("conv", "currNode"),
    )
