"""What must hold of a history after any kill. Each function yields the faults that it finds."""

import hashlib
import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from benchmarks.kills import samples, script
from inglenook.chats.store.search import SearchScope, search_chats
from inglenook.transfer.as_json import as_json
from tests.release.subset import assert_holds

FORMAT_1 = Path(__file__).parents[2] / "tests/release/format_1"
MOST_SEARCHES = 12


def database(db):
    if (found := db.execute("PRAGMA integrity_check").fetchall()) != [("ok",)]:
        yield f"the integrity check says {found}"
    if found := db.execute("PRAGMA foreign_key_check").fetchall():
        yield f"foreign keys are broken: {found}"
    for index, rows in (
        ("message_terms", "SELECT key FROM messages"),
        ("title_terms", "SELECT key FROM chats WHERE title != ''"),
    ):
        db.execute(f"INSERT INTO {index} ({index}) VALUES ('integrity-check')")
        if set(db.execute(f"SELECT rowid FROM {index}")) != set(db.execute(rows)):
            yield f"{index} indexes other rows than there are"


def whole(archive):
    """Nothing that the chat refers to is missing, and its replies are the model's or marked."""
    messages = {message.id: message for message in archive.messages}
    links = {archive.chat.leaf, *(message.parent for message in archive.messages)}
    if links - {None, *messages}:
        yield f"“{archive.chat.title}” refers to a message that it lacks"
        return
    images = {image.id: image for image in archive.images if image.thumbnail}
    sent_files = (file for message in archive.messages for file in message.attachments)
    for file in (*archive.chat.unsent_files, *sent_files):
        text = archive.documents.get(file.document)
        if text is None or (file.name.endswith(".sample") and text != samples.text_of(file.name)):
            yield f"the text of {file.name} is not whole"
        for each in file.images:
            content = images[each.id].content if each.id in images else b""
            if not hashlib.sha256(content).hexdigest().startswith(each.id):
                yield f"the image of {file.name} is not whole"
    for message in archive.messages:
        if message.state == "writing":
            yield "a cut reply is not marked as interrupted"
        if (summary := message.summary) and summary.text != script.summary_under(summary.text[:8]):
            yield f"a summary is not whole: {summary.text!r}"
        if message.parent and script.QUESTION.fullmatch(question := messages[message.parent].text):
            answer, is_cut = script.answer_to(question), message.state == "interrupted"
            if not (answer.startswith(message.text) if is_cut else message.text == answer):
                yield f"a {message.state} reply is not what the model wrote: {message.text!r}"


def kept(saved, found):
    """`found` is the message that was reported as saved, or a later state of it."""
    if found is None:
        yield f"a saved message is lost: {saved.text[:40]!r}"
        return
    expected = replace(saved, summary=saved.summary or found.summary)
    if saved.state in ("writing", "interrupted"):
        calls = {call.id: call for call in found.calls}
        for call in saved.calls:
            if call.id not in calls or (call.state == "done" and calls[call.id] != call):
                yield f"a saved call or its result is lost: {call.arguments}"
        if found.text.startswith(saved.text):
            expected = replace(expected, steps=found.steps, state=found.state, report=found.report)
    if found != expected:
        fields = [n for n in found.__struct_fields__ if getattr(found, n) != getattr(expected, n)]
        yield f"a saved message has changed in {', '.join(fields)}: {saved.text[:40]!r}"


def queued(archives, texts):
    """Each of these messages is either still queued or sent, and not both."""
    found = Counter(m.text for each in archives for m in (*each.messages, *each.chat.queued))
    for text in texts:
        if found[text] != 1:
            yield f"the queued message {text} is there {found[text]} times"


def calls(archives, record):
    """The history agrees with the tool server's own record of the calls that it ran."""
    ran = Counter(record.read_text().split())
    shown = {
        json.loads(call.arguments)["text"]: call
        for archive in archives
        for message in archive.messages
        for call in message.calls
        if call.state in ("done", "interrupted")
    }
    for text, times in ran.items():
        if times > 1:
            yield f"the call {text} ran {times} times"
        if text not in shown:
            yield f"the call {text} ran, and is not shown as run"
    for text, call in shown.items():
        if call.state == "done" and (call.result != text or text not in ran):
            yield f"the call {text} has a result that the server never gave"


def search(db, changed):
    """Messages are found by their last word, which an index that lags behind would lack."""
    for chat, message in changed[:: len(changed) // MOST_SEARCHES + 1]:
        for word in re.findall(r"\b\w{3,}$", message.text or message.reasoning):
            found = search_chats(db, word, SearchScope(only=chat, messages=None))
            if message.id not in {hit.message for each in found for hit in each.hits}:
                yield f"a search for {word} misses its message"


def imported(archives, source, complete):
    """Each chat of the source shows once and whole, or if it need not be `complete`, not at all."""
    found = [each for each in archives if each.chat.title in source.chats]
    for each in found:
        if [message.text for message in each.messages] != source.chats[each.chat.title]:
            yield f"“{each.chat.title}” shows with {len(each.messages)} messages, and is not whole"
        elif source.path.suffix == ".zip" and len(each.messages[0].attachments) != 2:
            yield f"“{each.chat.title}” is restored without its files"
    titles = {each.chat.title for each in found}
    if len(titles) < len(found):
        yield f"a chat of {source.path.name} is there twice"
    if complete and (missing := source.chats.keys() - titles):
        yield f"{len(missing)} chats of {source.path.name} are missing"


def migrated(archives, home):
    """The chats are as the release of format 1 exported them, and its copy of the file is sound."""
    for file in (FORMAT_1 / "export").iterdir():
        expected = json.loads(file.read_bytes())
        del expected["version"]
        try:
            assert_holds(json.loads(as_json(archives[expected["chat"]["id"]])), expected, file.stem)
        except (AssertionError, KeyError) as error:
            yield f"{file.name} is not migrated whole: {error}"
    copy, original = home / "chats.format-1.backup", FORMAT_1 / "data/chats.sqlite"
    if not copy.exists() or _rows(copy) != _rows(original):
        yield "the copy of format 1 is not whole"


def _rows(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
        tables = "chats", "messages", "prompts", "documents", "kept"
        return [db.execute(f"SELECT * FROM {table}").fetchall() for table in tables]
