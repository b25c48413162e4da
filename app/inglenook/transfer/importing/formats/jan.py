"""Jan's folder for a chat: `thread.json`, then the lines of `messages.jsonl`."""

from inglenook.chats.records import MessageState, ReasoningStep, Step, TextStep, plain_steps
from inglenook.transfer.importing import calls
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.images import image_sources
from inglenook.transfer.importing.records import ForeignChat, Node
from inglenook.transfer.importing.text import paragraphs, part_text, placeholder, without_thoughts

NAME = "Jan"

_STATES: dict[str, MessageState] = dict.fromkeys(("pending", "stopped", "error"), "stopped")


def is_heading(line: Fields) -> bool:
    marked = "assistants" in line or line.file.lower() == "thread.json"
    return line.word("object") == "thread" or (marked and "title" in line)


def is_message(line: Fields) -> bool:
    marked = "thread_id" in line or line.file.lower() == "messages.jsonl"
    return line.word("object") == "thread.message" or (marked and "role" in line)


def joined(heading: Fields, lines: list[Fields]) -> Fields:
    return Fields({"jan_thread": heading.raw, "messages": [line.raw for line in lines]})


def recognises(chat: Fields) -> bool:
    return "jan_thread" in chat


def read(chat: Fields) -> ForeignChat:
    thread, messages = chat.part("jan_thread"), chat.parts("messages")
    assistant = next(iter(thread.parts("assistants")), Fields(None))
    active = {message.id("metadata", "activeChildId") for message in messages}
    active.add(thread.id("metadata", "activeRootId"))
    nodes: list[Node] = []
    last_question = None
    for number, message in enumerate(messages):
        name, role = message.id("id") or str(number), message.word("role")
        parent = message.id("metadata", "parentId") or None
        if "parentId" not in message.part("metadata"):
            parent = nodes[-1].id if nodes else None
        elif parent is None and role == "assistant":
            parent = last_question  # Before 0.8.4, some replies lost their link.
        if role == "user":
            last_question = name
        text, reasoning = without_thoughts(role, *_content(message))
        nodes.append(
            Node(
                id=name,
                parent=parent,
                role=role,
                text=text,
                reasoning=reasoning,
                images=image_sources(text, message.get("content")),
                steps=_steps(message, text, reasoning),
                answers=message.id("tool_call_id") if role == "tool" else None,
                created=message.time("created_at") or message.time("created"),
                state=_STATES.get(message.word("status"), "complete")
                if role == "assistant"
                else "complete",
                step=role == "assistant" and bool(message.get("metadata", "tool_calls")),
                chosen=name in active,
            )
        )
    return ForeignChat(
        id=thread.id("id") or (messages[0].id("thread_id") if messages else ""),
        title=thread.text("title"),
        created=thread.time("created"),
        updated=thread.time("updated"),
        pinned=bool(thread.get("metadata", "is_favorite")),
        model=thread.text("model", "id") or thread.text("model") or assistant.text("model", "id"),
        system_prompt=assistant.text("instructions"),
        nodes=nodes,
    )


def _content(message: Fields) -> tuple[str, str]:
    parts = _parts(message)
    answer = paragraphs(part.text for part in parts if isinstance(part, TextStep))
    return answer, paragraphs(part.text for part in parts if isinstance(part, ReasoningStep))


def _parts(message: Fields) -> list[Step]:
    files = message.parts("attachments")
    steps: list[Step] = [TextStep(placeholder("File", file.text("name"))) for file in files]
    for part in message.parts("content"):
        kind, text = part.word("type"), part.text("text", "value") or part.text("text")
        if kind == "reasoning":
            steps.append(ReasoningStep(text))
        elif kind.startswith("image"):
            steps.append(TextStep(placeholder("Image")))
        elif kind == "tool_call":
            call = calls.call(part.text("tool_name"), part.get("input"))
            steps.append(calls.answered(call, part.get("output")))
        elif not kind.startswith("tool"):
            steps.append(TextStep(text if text or kind == "text" else part_text(part.raw)))
    return [*steps, TextStep(message.text("content"))]


def _steps(message: Fields, text: str, reasoning: str) -> tuple[Step, ...]:
    """Older versions keep calls in the metadata, each beside its response."""
    steps = list(plain_steps(text, reasoning))
    for made in message.parts("metadata", "tool_calls"):
        for call in calls.openai_calls([made.raw]):
            steps.append(calls.answered(call, made.get("response")) if "response" in made else call)
    return calls.if_any_calls(_parts(message)) or calls.if_any_calls(steps)
