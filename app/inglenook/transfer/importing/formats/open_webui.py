"""Open WebUI's export: `chat-export-….json`."""

import html
import re

from inglenook.chats.records import ReasoningStep, Step, TextStep
from inglenook.transfer.importing import calls
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.images import image_sources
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
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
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
        archived=export.get("archived") is True,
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
        text=(whole := paragraphs([*files, text])),
        images=image_sources(whole, *map(message.get, ("files", "content", "output"))),
        reasoning=reasoning,
        steps=_steps(message, text, files) if role == "assistant" else (),
        created=message.time("timestamp"),
        model=message.text("model"),
        state="stopped" if role == "assistant" and message.get("done") is False else "complete",
    )


def _steps(message: Fields, answer: str, files: list[str]) -> tuple[Step, ...]:
    steps = calls.if_any_calls(_output_steps(message))
    if not (steps := steps or calls.if_any_calls(_content_steps(content_of(message)))):
        return ()
    # The answer may have been edited since, or have lost its citation markers.
    written = "".join(step.text for step in steps if isinstance(step, TextStep))
    if "".join(written.split()) != "".join(answer.split()):
        steps = (*(step for step in steps if not isinstance(step, TextStep)), TextStep(answer))
    return (*map(TextStep, files), *steps)


def _content_steps(content: str) -> list[Step]:
    """The steps of a reply whose calls and reasoning are `<details>` blocks in its text."""
    steps: list[Step] = []
    at = 0
    for block in _DETAILS.finditer(content):
        steps.append(TextStep(content[at : block.start()].strip()))
        at, tag = block.end(), block[0].partition(">")[0]
        values = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(tag)}
        if block[1] == "reasoning":
            steps.append(ReasoningStep(_QUOTE.sub("", html.unescape(block[2])).strip()))
            continue
        # Each value is JSON, often of a string that holds more JSON.
        arguments = calls.parsed(values.get("arguments", "")) or block[2].strip()
        result = calls.parsed(values.get("result") or values.get("output", ""))
        steps.append(calls.answered(calls.call(values.get("name", block[1]), arguments), result))
    return [*steps, TextStep(content[at:].strip())]


def _output_steps(message: Fields) -> list[Step]:
    steps: list[Step] = []
    for item in message.parts("output"):
        if (kind := item.word("type")) == "function_call":
            steps.append(calls.call(item.text("name"), item.get("arguments"), item.id("call_id")))
        elif kind == "function_call_output":
            calls.answer(steps, item.id("call_id"), item.get("output"))
        else:
            text, reasoning = _output(Fields({"output": [item.raw]}))
            steps += ReasoningStep(reasoning), TextStep(text)
    return steps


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
