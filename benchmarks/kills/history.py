"""A data folder that lives through many kills, and the record of what it must hold."""

import io
import shutil
import sqlite3
from collections import Counter
from contextlib import closing, redirect_stderr, redirect_stdout

from benchmarks.kills import checks, samples
from inglenook.chats.store import chat_rows, hidden
from inglenook.chats.store.archive import read_archive
from inglenook.cli.history import open_history
from inglenook.cli.importing import import_chats
from inglenook.cli.restore import restore
from inglenook.faults import receiving_faults
from inglenook.settings import SettingsFile
from inglenook.transfer.backup.reading import read_backup
from inglenook_engine.helper.child import unpickle
from tests.support.scripted_app import add_scripted_models

FORMAT_1_CUT = "endings"
"""The chat of format 1 whose replies were cut long ago."""


class History:
    def __init__(self, folder, from_format_1):
        self.folder, self.from_format_1 = folder, from_format_1
        self.home, self.temporary = folder / "home", folder / "temporary"
        self.backup = folder / "backups" / "backup.zip"
        self.journal, self.calls = folder / "journal", folder / "calls"
        for each in (self.home, self.temporary, self.backup.parent):
            each.mkdir(parents=True)
        self.calls.touch()
        (self.home / "settings.json").write_text('{"write_titles": false, "last_model": "first"}')
        with samples.at_home(self.home):
            add_scripted_models("first")
        if from_format_1:
            shutil.copy(checks.FORMAT_1 / "data/chats.sqlite", self.home)
        self.format = int(from_format_1)
        self.source = self._make = None
        """What is being imported or restored."""
        self.repeating = False
        """Whether a kill has cut the import of `source` before."""
        self._sources = Counter()
        self._cut_sources = {}
        self._older_backup = None
        self._saved = {}
        """By chat and id, every message that a check has seen."""
        self._queued = set()
        """The text of every message that was reported as queued."""
        self._leftovers = set()
        self.met = Counter()
        """What the last kill left, which shows that the checks had something to judge."""

    def prepare_import(self, make, folder):
        """Take the next file that `make` gives, or once more the one whose import was cut."""
        self.repeating = self._cut_sources.pop(make, False)
        self._sources[make] += not self.repeating
        self._make, self.source = make, make(folder, self._sources[make])

    def prepare_backup(self, older):
        """`older` is a backup that is put where the new one is to go, or None."""
        self.backup.unlink(missing_ok=True)
        self._older_backup = older and older.read_bytes()
        if older:
            self.backup.write_bytes(self._older_backup)

    def faults(self, finished, backing_up):
        """Check a copy, so that the next life finds the folder as the kill left it."""
        copy, faults = self.folder / "copy", []
        self.met = Counter()
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.home, copy, ignore=shutil.ignore_patterns("cache", "models"))
        with samples.at_home(copy), receiving_faults(faults.append):
            try:
                faults += self._check_chats(copy, finished)
                faults += self._check_backup(finished) if backing_up else ()
                faults += self._check_repeating(copy) if self.source else ()
            except Exception as error:
                faults.append(f"{type(error).__name__}: {error}")
        if self.source:
            self._cut_sources[self._make] = not (finished or self.repeating)
        self.source, self.repeating = None, False
        return [*faults, *self._check_leftovers()]

    def _check_chats(self, copy, finished):
        if self.format == 1:
            with closing(sqlite3.connect(copy / "chats.sqlite")) as db:
                [(self.format,)] = db.execute("PRAGMA user_version")
        with open_history() as db:
            archives = _read_all(db)
            found = _messages(archives.values())
            changed = [
                (chat, message)
                for (chat, name), message in found.items()
                if self._saved.get((chat, name)) != message and not archives[chat].chat.trashed
            ]
            self.met += _cut_short(new for chat, new in changed if chat != FORMAT_1_CUT)
            self.met["opens that found a half-stored chat"] += bool(hidden.owners(db))
            yield from checks.database(db)
            yield from checks.search(db, changed)
        saved, self._saved = [*self._saved.items()], found
        versions = []
        with self.journal.open("rb") as journal:
            for event in unpickle(journal):
                match event:
                    case "saved", chat, message:
                        saved.append(((chat, message.id), message))
                        self.met["reports of a saved message"] += 1
                    case "queued", text:
                        self._queued.add(text)
                    case "version", chat, messages:
                        versions.append((chat, {message.id: message for message in messages}))
                    case ("version saved",):
                        del versions[:-1]
                    case "imported", chats if missing := {*chats} - archives.keys():
                        yield f"{len(missing)} chats that were reported as imported are lost"
                    case "fault", words:
                        yield words
        if versions:  # Deleting takes saved messages away, so this chat is judged as a whole.
            chat = versions[0][0]
            saved = [(key, message) for key, message in saved if key[0] != chat]
            if (chat, {each.id: each for each in archives[chat].messages}) not in versions:
                yield "a deletion or its undoing is half done, or was saved and is lost"
        for key, message in saved:
            if message != found.get(key):
                yield from checks.kept(message, found.get(key))
        for archive in archives.values():
            yield from checks.whole(archive)
        yield from checks.queued(archives.values(), self._queued)
        yield from checks.calls(archives.values(), self.calls)
        if self.source:
            yield from checks.imported(archives.values(), self.source, complete=finished)
        if self.from_format_1:
            yield from checks.migrated(archives, copy)

    def _check_backup(self, finished):
        content = self.backup.read_bytes() if self.backup.exists() else None
        if content == self._older_backup:
            yield from ["a finished backup is not there"] * finished
            return
        archives = list(read_backup(self.backup, lambda _: None))
        if _messages(archives) != self._saved:
            yield "the backup holds other messages than the history"
        for archive in archives:
            yield from checks.whole(archive)

    def _check_repeating(self, copy):
        command = restore if self.source.path.suffix == ".zip" else import_chats
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            command.main([str(self.source.path)], standalone_mode=False)
        with open_history() as db:
            archives = _read_all(db).values()
        yield from checks.imported(archives, self.source, complete=True)
        for archive in archives:
            yield from checks.whole(archive)
        if command is restore and SettingsFile(copy / "settings.json").value.theme != samples.THEME:
            yield "a setting is not restored"

    def _check_leftovers(self):
        """A kill may leave a temporary file. The next one of its kind must not lie beside it."""
        patterns = "*.tmp", "*.partial", "*.writers/*"
        paths = [path for pattern in patterns for path in self.home.rglob(pattern)]
        paths += {*self.temporary.iterdir(), *self.backup.parent.iterdir()} - {self.backup}
        earlier, self._leftovers = self._leftovers, {(p, p.stat().st_mtime_ns) for p in paths}
        old = {(path.parent, path.suffix) for path, _ in self._leftovers & earlier}
        for path, _ in self._leftovers - earlier:
            if (path.parent, path.suffix) in old:
                yield f"temporary files pile up: {path.relative_to(self.folder)}"


def _cut_short(messages):
    met = Counter()
    for message in messages:
        if message.state == "interrupted":
            met["replies cut after some text"] += bool(message.text)
            met["calls cut while running"] += sum(c.state == "interrupted" for c in message.calls)
    return met


def _read_all(db):
    return {chat.id: read_archive(db, chat.id) for chat in chat_rows.list_chats(db)}


def _messages(archives):
    return {(each.chat.id, message.id): message for each in archives for message in each.messages}
