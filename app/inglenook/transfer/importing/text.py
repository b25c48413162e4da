"""The pieces of a message's text that several formats share."""

import re
from collections.abc import Iterable

from inglenook.chats.markdown.typed import fence_for
from inglenook.transfer.importing.fields import Fields

LONGEST_ATTACHMENT = 1_000_000
"""The most characters of an attachment. A longer one is left out, so the chat still imports."""
_THINK = re.compile(r"\s*<think>(.*?)(?:</think>|\Z)", re.DOTALL)
_FILES = re.compile(r"\A(?:\[\w+ not imported.*\]\n\n|\[File\b.*\]\n\n(`{3,})\n(?s:.*?)\n\1\n\n)+")
_PLACEHOLDER = re.compile(r"^\[\w+ not imported(?:: .*)?\]$", re.MULTILINE)


def paragraphs(pieces: Iterable[str]) -> str:
    return "\n\n".join(piece for piece in pieces if piece and not piece.isspace())


def placeholder(kind: str, name: str = "") -> str:
    """Marks the place of something that a chat here cannot hold."""
    name = " ".join(name[:200].split())
    return f"[{kind} not imported: {name}]" if name else f"[{kind} not imported]"


def unknown(kind: str) -> str:
    """Marks the place of a part of a kind that its importer does not know."""
    return placeholder("Content", kind)


def placeholders_in(text: str) -> list[str]:
    return _PLACEHOLDER.findall(text) if " not imported" in text else []


def has_image_placeholder(text: str) -> bool:
    return "[Image not imported" in text


def count_placeholders(text: str) -> int:
    return len(placeholders_in(text))


def edit(name: str, old: str, new: str) -> str:
    """A change that a reply made to a file, an artifact or a canvas."""
    lines = [*(f"-{line}" for line in old.splitlines()), *(f"+{line}" for line in new.splitlines())]
    return attachment(name, "\n".join(lines), "Edit")


def after_files(text: str) -> str:
    """What the user typed, below the files that went with it."""
    return _FILES.sub("", text)


def attachment(name: str, content: str, kind: str = "File") -> str:
    """A file's text, if the export has it, since a model needs it to go on with the chat."""
    if not content.strip() or len(content) > LONGEST_ATTACHMENT:
        return placeholder(kind, name)
    fence = fence_for(content)
    name = " ".join(name[:200].split())
    return f"[{f'{kind}: {name}' if name else kind}]\n\n{fence}\n{content.rstrip()}\n{fence}"


def content_of(message: Fields, key: str = "content") -> str:
    """Its `content`, which is text, or a list of parts as in OpenAI's API."""
    value = message.get(key)
    return paragraphs(map(part_text, value if isinstance(value, list) else [value]))


def part_text(value: object) -> str:
    """The words of one part of a message's content, or else its placeholder."""
    if not isinstance(value, dict):
        return "" if value is None else unknown("") if isinstance(value, list) else str(value)
    part = Fields(value)
    kind, words = part.word("type"), part.get("text") if "text" in part else part.get("refusal")
    if isinstance(words, str) or (not words and kind.endswith("text")):
        return words or ""
    if medium := next((each for each in ("image", "audio", "video", "file") if each in kind), ""):
        return placeholder(
            medium.capitalize(), part.text("filename") or part.text("file", "filename")
        )
    return unknown(kind) if part else ""


def without_thoughts(role: str, text: str, reasoning: str = "") -> tuple[str, str]:
    """The answer and the reasoning of a message that may open with a <think> block."""
    if role == "assistant" and (thought := _THINK.match(text)):
        return text[thought.end() :].lstrip(), paragraphs([reasoning, thought[1].strip()])
    return text, reasoning
