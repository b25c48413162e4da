"""Claude's export: `conversations.json`."""

from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.records import ForeignChat, Node
from inglenook.transfer.importing.text import attachment, paragraphs, placeholder

NAME = "Claude"


def recognises(chat: Fields) -> bool:
    return "chat_messages" in chat


def read(chat: Fields) -> ForeignChat:
    nodes: list[Node] = []
    for number, message in enumerate(chat.parts("chat_messages")):
        blocks = message.parts("content")
        text = paragraphs(map(_block, blocks)) if blocks else message.text("text")
        # Older exports have no parent ids, so each message follows the one before.
        parent = message.id("parent_message_uuid") or (nodes[-1].id if nodes else None)
        nodes.append(
            Node(
                id=message.id("uuid") or str(number),
                parent=parent,
                role=message.word("sender"),
                text=paragraphs([*_files(message), text or _plain(message)]),
                reasoning=paragraphs(block.text("thinking") for block in blocks),
                created=message.time("created_at"),
            )
        )
    return ForeignChat(
        id=chat.id("uuid"),
        title=chat.text("name"),
        created=chat.time("created_at"),
        updated=chat.time("updated_at"),
        pinned=bool(chat.get("is_starred")),
        model=chat.text("model"),
        nodes=nodes,
        leaf=chat.id("current_leaf_message_uuid") or (nodes[-1].id if nodes else ""),
    )


def _block(block: Fields) -> str:
    kind = block.word("type")
    if kind in ("text", "voice_note"):
        return block.text("text")
    if kind == "tool_use" and block.text("name") == "artifacts":
        return attachment(block.text("input", "title"), block.text("input", "content"), "Artifact")
    return placeholder(kind.capitalize()) if kind in ("image", "document") else ""


def _plain(message: Fields) -> str:
    """The `text` field if all blocks are text. Otherwise it repeats reasoning and tool markers."""
    only_text = all(block.word("type") == "text" for block in message.parts("content"))
    return message.text("text") if only_text else ""


def _files(message: Fields) -> list[str]:
    read = message.parts("attachments")
    names = {file.text("file_name") for file in read}
    others = [file for file in message.parts("files") if file.text("file_name") not in names]
    return [
        attachment(file.text("file_name"), file.text("extracted_content")) for file in read + others
    ]
