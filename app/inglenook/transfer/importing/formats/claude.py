"""Claude's export: `conversations.json`."""

from inglenook.chats.records import ReasoningStep, Step, TextStep
from inglenook.transfer.importing import calls
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.images import image_sources
from inglenook.transfer.importing.records import ForeignChat, ForeignProject, Node
from inglenook.transfer.importing.text import attachment, edit, paragraphs, placeholder, unknown

NAME = "Claude"
MANIFEST = (
    "it only lists the zips of Claude's export. Download them from the links in it, "
    "and import the conversations zips"
)

_UNSHOWN = {"thinking", "tool_result", "token_budget", "flag", "injected_prompt_block"}


def is_manifest(value: Fields) -> bool:
    return any("export_url" in file for file in value.parts("data_files"))


def recognises(chat: Fields) -> bool:
    return "chat_messages" in chat


def read_project(value: Fields) -> ForeignProject | None:
    """An entry of `projects.json`, if the value is one. Claude's own example is passed over."""
    if recognises(value) or not value.id("uuid") or value.get("is_starter_project"):
        return None
    if "docs" not in value and "prompt_template" not in value:
        return None
    return ForeignProject(
        id=value.id("uuid"),
        name=value.text("name"),
        created=value.time("created_at"),
        instructions=value.text("prompt_template"),
        files=tuple((doc.text("filename"), doc.text("content")) for doc in value.parts("docs")),
    )


def read(chat: Fields) -> ForeignChat:
    nodes: list[Node] = []
    for number, message in enumerate(chat.parts("chat_messages")):
        blocks = message.parts("content")
        text = paragraphs(map(_block, blocks)) if blocks else message.text("text")
        text = text or message.text("content")
        # Older exports have no parent ids, so each message follows the one before.
        parent = message.id("parent_message_uuid") or (nodes[-1].id if nodes else None)
        nodes.append(
            Node(
                id=message.id("uuid") or str(number),
                parent=parent,
                role=message.word("sender"),
                text=paragraphs([*_files(message), text or _plain(message)]),
                reasoning=paragraphs(block.text("thinking") for block in blocks),
                steps=_steps(message),
                images=image_sources(text, message.get("content")),
                created=message.time("created_at"),
            )
        )
    project = chat.id("project_uuid") or chat.id("project", "uuid")
    return ForeignChat(
        project=ForeignProject(id=project, name=chat.text("project", "name")) if project else None,
        id=chat.id("uuid"),
        title=chat.text("name"),
        created=chat.time("created_at"),
        updated=chat.time("updated_at"),
        pinned=bool(chat.get("is_starred")),
        model=chat.text("model"),
        nodes=nodes,
        leaf=chat.id("current_leaf_message_uuid") or (nodes[-1].id if nodes else ""),
    )


def _steps(message: Fields) -> tuple[Step, ...]:
    steps: list[Step] = list(map(TextStep, _files(message)))
    for block in message.parts("content"):
        kind, text = block.word("type"), _block(block)
        if kind == "tool_use" and not text:
            steps.append(calls.call(block.text("name"), block.get("input"), block.id("id")))
        elif kind == "tool_result":
            failed = block.get("is_error") is True
            calls.answer(steps, block.id("tool_use_id"), block.get("content"), failed)
        else:
            steps += ReasoningStep(block.text("thinking")), TextStep(text)
    return calls.if_any_calls(steps)


def _block(block: Fields) -> str:
    kind = block.word("type")
    if kind in ("text", "voice_note"):
        return block.text("text")
    if kind == "tool_use":
        return _written(block.text("name"), block.part("input"))
    if kind in ("image", "document"):
        return placeholder(kind.capitalize())
    return "" if kind in _UNSHOWN else paragraphs([unknown(kind), block.text("text")])


def _written(tool: str, call: Fields) -> str:
    """What a tool call wrote for the user: an artifact, a file, or a change to one."""
    name = call.text("title") or call.text("path") or call.text("id")
    if "old_str" in call and not call.text("content"):
        return edit(name, call.text("old_str"), call.text("new_str"))
    if tool == "artifacts":
        return attachment(name, call.text("content"), "Artifact")
    if "file_text" in call:
        return attachment(name, call.text("file_text"))
    return ""


def _plain(message: Fields) -> str:
    """The `text` field if all blocks are text. Otherwise it repeats reasoning and tool markers."""
    only_text = all(block.word("type") == "text" for block in message.parts("content"))
    return message.text("text") if only_text else ""


def _files(message: Fields) -> list[str]:
    read = message.parts("attachments")
    names = {file.text("file_name") for file in read}
    listed = message.parts("files") or message.parts("files_v2")
    others = [file for file in listed if file.text("file_name") not in names]
    return [
        attachment(file.text("file_name"), file.text("extracted_content")) for file in read + others
    ]
