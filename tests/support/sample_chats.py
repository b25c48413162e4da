"""Small chats for tests, and a history to put them in."""

from contextlib import closing

from inglenook.chats.records import Chat, Message, plain_steps
from inglenook.chats.store.archive import Archive, read_archive, save_archive
from inglenook.chats.store.database import history_path, open_database, transaction
from inglenook.folders import Folders


def message(name, parent, text="", role="user", reasoning="", **values):
    values.setdefault("steps", plain_steps(text, reasoning, values.get("report")))
    return Message(id=name, parent=parent, role=role, created=1.0, **values)


def thread(*texts):
    """Messages m0, m1, …, each below the last, from the user and the model in turn."""
    return [
        message(f"m{n}", f"m{n - 1}" if n else None, text, "assistant" if n % 2 else "user")
        for n, text in enumerate(texts)
    ]


def archive(messages, name="chat", **values):
    defaults = {"created": 1.0, "updated": 2.0, "leaf": messages[-1].id if messages else None}
    return Archive(Chat(id=name, **defaults | values), messages, [])


def database_path():
    return history_path(Folders.create())


def database():
    return closing(open_database(database_path()))


def store(*archives):
    with database() as db, transaction(db):
        for each in archives:
            save_archive(db, each)


def files_holding(folder, text):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in path.read_bytes()]


async def say(conversation, text):
    """Send a message and return its finished reply."""
    await conversation.send(text)
    await conversation.finished()
    return conversation.branch[-1]


def texts(conversation):
    return [message.text for message in conversation.branch]


def on_disk(chat):
    with database() as db:
        return read_archive(db, chat)
