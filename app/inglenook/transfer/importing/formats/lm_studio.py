"""LM Studio's `….conversation.json`: turns in a line, each with its other versions."""

import re

from inglenook.chats.records import ReasoningStep, Step, TextStep
from inglenook.transfer.importing import calls
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.images import image_sources
from inglenook.transfer.importing.records import ForeignChat, Node
from inglenook.transfer.importing.text import paragraphs, placeholder, unknown, without_thoughts

NAME = "LM Studio"

_FILE = re.compile(r"(\S+)\.conversation\.json")


def recognises(chat: Fields) -> bool:
    if any("versions" in message for message in chat.parts("messages")):
        return True
    marks = ("tokenCount", "perChatPredictionConfig", "lastUsedModel", "createdAt")
    return chat.get("messages") == [] and any(mark in chat for mark in marks)


def read(chat: Fields) -> ForeignChat:
    nodes: list[Node] = []
    showing = None
    for turn, message in enumerate(chat.parts("messages")):
        if versions := message.parts("versions"):
            # The file does not say which version later turns answered, so assume the selected one.
            wanted = message.get("currentlySelected")
            places = range(len(versions))
            selected = next((at for at in places if wanted in (at, str(at))), places[-1])
            nodes += (_node(f"{turn}.{at}", showing, each) for at, each in enumerate(versions))
            showing = f"{turn}.{selected}"
    prompts = [
        *(
            field.text("value")
            for field in chat.parts("perChatPredictionConfig", "fields")
            if field.text("key") == "llm.prediction.systemPrompt"
        ),
        chat.text("systemPrompt"),
    ]
    return ForeignChat(
        id=_id(chat),
        title=chat.text("name"),
        created=chat.time("createdAt"),
        updated=chat.time("assistantLastMessagedAt") or chat.time("userLastMessagedAt"),
        pinned=bool(chat.get("pinned")),
        model=chat.text("lastUsedModel", "identifier"),
        system_prompt=next(filter(None, prompts), ""),
        nodes=nodes,
        leaf=showing or "",
    )


def _id(chat: Fields) -> str:
    """The chat's id, from its file's name. It is the creation time, unless the chat is a copy."""
    if not (created := chat.time("createdAt")):
        return ""
    stamp, named = str(round(created * 1000)), _FILE.fullmatch(chat.file.lower())
    return f"{stamp} {named[1] if named else stamp}"


def _node(name: str, parent: str | None, version: Fields) -> Node:
    answer: list[str] = []
    thoughts: list[str] = []
    for step in (version, *version.parts("steps")):
        kind = "" if step is version else step.word("type")
        if kind in ("", "contentblock"):
            thinking = step.word("style", "type") == "thinking"
            (thoughts if thinking else answer).extend(map(_item, step.parts("content")))
        elif not _is_internal(kind):
            answer.append(unknown(step.text("type")))
    if not answer and version.word("type") not in ("", "singlestep", "multistep"):
        answer.append(unknown(version.text("type")))
    role = version.word("role")
    text, reasoning = without_thoughts(role, paragraphs(answer), paragraphs(thoughts))
    return Node(
        id=name,
        parent=parent,
        role=role,
        text=text,
        reasoning=reasoning,
        images=image_sources(text, [s.get("content") for s in (version, *version.parts("steps"))]),
        steps=_steps(version),
        model=version.text("senderInfo", "senderName"),
    )


def _steps(version: Fields) -> tuple[Step, ...]:
    steps: list[Step] = []
    for step in (version, *version.parts("steps")):
        kind = "" if step is version else step.word("type")
        if kind not in ("", "contentblock"):
            steps.append(TextStep("" if _is_internal(kind) else unknown(step.text("type"))))
            continue
        for item in step.parts("content"):
            if item.word("type") == "toolcallrequest":
                steps.append(
                    calls.call(item.text("name"), item.get("parameters"), item.id("callId"))
                )
            elif item.word("type") == "toolcallresult":
                calls.answer(steps, item.id("callId"), item.get("content"))
            elif step.word("style", "type") == "thinking":
                steps.append(ReasoningStep(_item(item)))
            else:
                text, reasoning = without_thoughts(version.word("role"), _item(item))
                steps += ReasoningStep(reasoning), TextStep(text)
    return calls.if_any_calls(steps)


def _item(item: Fields) -> str:
    if item.word("type") == "file":
        kind = "Image" if item.word("fileType") == "image" else "File"
        return placeholder(kind, item.text("name") or item.text("fileIdentifier"))
    if item.word("type") in ("", "text"):
        return item.text("text")
    if _is_internal(item.word("type")):
        return ""
    return paragraphs([unknown(item.text("type")), item.text("text")])


def _is_internal(kind: str) -> bool:
    """Whether a step or an item is about a tool call, a source or the app's progress."""
    return "tool" in kind or kind in ("status", "debuginfoblock", "citationblock")
