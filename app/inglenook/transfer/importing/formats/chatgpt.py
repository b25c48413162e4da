"""ChatGPT's export: `conversations.json`, or its numbered shards."""

import json
import re

from inglenook.transfer.importing import calls
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.images import image_sources
from inglenook.transfer.importing.records import HIDDEN, ForeignChat, ForeignProject, Node
from inglenook.transfer.importing.text import attachment, paragraphs, placeholder, unknown

NAME = "ChatGPT"

_INTERNAL = {
    *("reasoning_recap", "code", "execution_output", "system_error", "computer_output"),
    *("tether_quote", "tether_browsing_display", "sonic_webpage"),
    *("user_editable_context", "model_editable_context"),
}
_TEXT = ("", "text", "multimodal_text")
_PROJECT = re.compile(r"g-p-(\w+)-?(.*)")
"""A project's id, and any name that its address adds. A custom GPT's id has no "p-"."""
_CANVAS_TOOLS = ("canmore.create_textdoc", "canmore.update_textdoc")
# These two kinds of marker wrap words of the sentence, which must be kept.
_ENTITY = re.compile('\ue200\\w*entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_LINK = re.compile("\ue200url\ue202([^\ue200-\ue202]*)[^\ue200\ue201]{0,2000}\ue201")
# Chinese and Japanese use the same brackets in prose, but without a dagger.
_CITATION = re.compile(
    " ?\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]"
    r"| ?【(?:[^【】†\n]*†|oaicite:)[^【】\n]{0,500}】"
    r"| ?(?:\u200b|&#8203;)?:contentReference\[oaicite:\d+\]\{index=\d+\}(?:\u200b|&#8203;)?"
)


def recognises(chat: Fields) -> bool:
    if "mapping" in chat:
        nodes = map(Fields, chat.part("mapping").raw.values())
        return "title" in chat or "current_node" in chat or any("message" in n for n in nodes)
    # `shared_conversations.json` lists chats that are in the export already.
    return "title" in chat and "create_time" in chat and "is_anonymous" not in chat


def read(chat: Fields) -> ForeignChat:
    mapping = {name: Fields(node) for name, node in chat.part("mapping").raw.items()}
    listed = {
        str(child): name for name, node in mapping.items() for child in node.values("children")
    }
    nodes = [
        _node(name, node.id("parent") or listed.get(name), node.part("message"))
        for name, node in mapping.items()
    ]
    instructions = (_instructions(node.part("message")) for node in mapping.values())
    return ForeignChat(
        id=chat.id("conversation_id") or chat.id("id"),
        title=chat.text("title"),
        created=chat.time("create_time"),
        updated=chat.time("update_time"),
        pinned=bool(chat.get("is_starred") or chat.get("pinned_time")),
        archived=chat.get("is_archived") is True,
        project=_project(chat),
        model=chat.text("default_model_slug"),
        system_prompt=next(filter(None, instructions), ""),
        nodes=nodes,
        leaf=chat.id("current_node"),
    )


def _project(chat: Fields) -> ForeignProject | None:
    """Most exports give only a project's id, so its chats stay together under a stand-in name."""
    found = _PROJECT.fullmatch(chat.text("gizmo_id") or chat.text("conversation_template_id"))
    if not found:
        return None
    name = chat.text("project_name") or chat.text("gizmo_name") or found[2].replace("-", " ")
    return ForeignProject(
        id=found[1],
        name=name.strip() or f"ChatGPT project {found[1][-4:]}",
        created=chat.time("create_time"),
    )


def _node(name: str, parent: str | None, message: Fields) -> Node:
    role, content = message.word("author", "role"), message.part("content")
    kind, text, reasoning = content.word("content_type"), "", ""
    if role == "assistant" and message.word("recipient") in _CANVAS_TOOLS:
        return Node(id=name, parent=parent, role=role, text=_canvas(content), step=True)
    if role == "system" or message.get("metadata", "is_visually_hidden_from_conversation"):
        return Node(id=name, parent=parent)
    if role == "assistant" and message.word("recipient") not in ("", "all"):
        if message.word("recipient") == "bio":  # This writes to ChatGPT's profile of the user.
            return Node(id=name, parent=parent)
        call = calls.call(message.text("recipient"), _tool_text(content))
        return Node(id=name, parent=parent, role=role, steps=(call,), step=True)
    if role == "tool" and not content.parts("parts"):
        return Node(id=name, parent=parent, role=HIDDEN, text=_tool_text(content), answers="")
    if kind in _INTERNAL:
        return Node(id=name, parent=parent)
    if role == "tool":
        # A picture that a tool drew is shown as a part of the reply.
        role, text = "assistant", paragraphs(map(_medium, content.parts("parts")))
    elif kind == "thoughts":
        thoughts = content.parts("thoughts")
        reasoning = paragraphs(each.text("content") or each.text("summary") for each in thoughts)
    else:
        text = _text(message)
    if role == "assistant":
        text, reasoning = _without_citations(text), _without_citations(reasoning)
    return Node(
        id=name,
        parent=parent,
        role=role,
        text=text,
        reasoning=reasoning,
        images=image_sources(text, content.get("parts")),
        created=message.time("create_time"),
        model=message.text("metadata", "model_slug"),
        step=role == "assistant" and message.get("end_turn") is not True,
    )


def _text(message: Fields) -> str:
    content = message.part("content")
    files = message.parts("metadata", "attachments")
    # An image is listed both among the files and among the parts, and gets one placeholder.
    names = {file.id("id"): file.text("name") for file in files}
    pieces, placed = [], set()
    for value in content.values("parts"):
        part = Fields(value)
        file = part.text("asset_pointer").rpartition("/")[2] or None
        placed.add(file)
        words = value if isinstance(value, str) else part.text("text")
        pieces.append(words or _medium(part, names.get(file, "") if file else ""))
    if (
        content
        and not any(pieces)
        and ("parts" not in content or content.word("content_type") not in _TEXT)
    ):
        pieces.append(content.text("text") or unknown(content.word("content_type")))
    rest = (placeholder("File", each.text("name")) for each in files if each.id("id") not in placed)
    return paragraphs([*rest, *pieces])


def _tool_text(content: Fields) -> str:
    """A call's input or its result, whichever field holds it."""
    parts = (part for part in content.values("parts") if isinstance(part, str))
    return content.text("text") or content.text("result") or paragraphs(parts)


def _canvas(content: Fields) -> str:
    """The text of a canvas document, which ChatGPT stores as a tool call."""
    call = content.text("text") or "".join(map(str, content.values("parts")))
    try:
        document = Fields(json.loads(call))
    except (ValueError, RecursionError):
        return placeholder("Canvas")
    if updates := document.parts("updates"):
        return paragraphs(
            attachment("Canvas", each.text("replacement"), "Edit") for each in updates
        )
    return attachment(document.text("name"), document.text("content"), "Canvas")


def _medium(part: Fields, name: str = "") -> str:
    kind = part.word("content_type")
    if "image" in kind:
        return placeholder("Image", name)
    if "audio" in kind:
        return placeholder("Audio", name)
    return unknown(kind) if part else ""


def _instructions(message: Fields) -> str:
    """The user's custom instructions. Their profile is left behind."""
    plain = message.text("content", "user_instructions")
    if not message.get("metadata", "is_user_system_message"):
        return plain
    written = message.text("metadata", "user_context_message_data", "about_model_message")
    parts = message.values("content", "parts")
    return written or plain or paragraphs(part for part in parts if isinstance(part, str))


def _without_citations(text: str) -> str:
    if text.isascii() and "oaicite" not in text:
        return text
    return _CITATION.sub("", _LINK.sub(r"\1", _ENTITY.sub(r"\1", text)))
