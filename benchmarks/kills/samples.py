"""The files that the app is given: attachments, exports of another app, and backups."""

import functools
import os
import random
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from msgspec.structs import replace
from PIL import Image

from benchmarks.kills.script import words
from inglenook.documents.image_files import read_image
from inglenook.documents.records import Attachment, Document, document_id
from inglenook.transfer.backup.writing import write_backup
from inglenook.transfer.importing.importer import LONG_CHAT
from tests.support import sample_chats, sample_exports
from tests.support.image_files import saved

THEME = "dark"
"""A setting that every sample backup holds."""


class Source(NamedTuple):
    """A file to import or to restore."""

    path: Path
    chats: dict[str, list[str]]
    """By title, the text of each chat's messages."""


@contextmanager
def at_home(folder):
    with patch.dict(os.environ, INGLENOOK_HOME=str(folder)):
        yield


def text_of(name):
    return words(name, 10)


def files(stem):
    """A text file and an image, as they are once the app has read them."""
    text = text_of(name := f"{stem}.sample")
    file = Attachment(document=document_id(text), name=name, characters=len(text), tokens=30)
    noise = Image.frombytes("RGB", (64, 64), random.Random(stem).randbytes(3 * 64 * 64))
    return Document(file, text), read_image(saved(noise), f"{stem}.png")


def _chats(name):
    """Enough for several transactions, with one chat so long that it is stored hidden."""
    lengths = [8] * 24 + [LONG_CHAT // 700 + 2] + [8] * 6
    return {
        f"{name} chat {chat}": [words(f"{name} {chat} {n}", 40) for n in range(length)]
        for chat, length in enumerate(lengths)
    }


@functools.cache
def export(folder, number):
    chats = _chats(f"Export {number}")
    content = [sample_exports.chatgpt(title, *texts) for title, texts in chats.items()]
    sample_exports.write(path := folder / f"export-{number}.json", content)
    return Source(path, chats)


@functools.cache
def backup(folder, number):
    chats, home = _chats(f"Backup {number}"), folder / f"backed-up-{number}"
    with at_home(home):
        sample_chats.store(*(_with_files(title, texts) for title, texts in chats.items()))
        (home / "settings.json").write_text(f'{{"theme": "{THEME}"}}')
        write_backup(path := folder / f"backup-{number}.zip")
    return Source(path, chats)


def _with_files(title, texts):
    (first, *rest), attached = sample_chats.thread(*texts), files(title)
    first = replace(first, attachments=tuple(each.attachment for each in attached))
    return replace(
        sample_chats.archive([first, *rest], title.replace(" ", "-"), title=title),
        documents={each.attachment.document: each.text for each in attached},
        images=[image for each in attached for image in each.images],
    )
