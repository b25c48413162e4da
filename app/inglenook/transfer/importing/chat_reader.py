"""Reads chats from paths, detecting each format by its content and reporting what it skips."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby, islice
from pathlib import Path, PurePath
from types import ModuleType

from inglenook.chats.project import ProjectArchive
from inglenook.chats.store.archive import Archive
from inglenook.clean_text import one_line
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.files import FAULTS, JAN_PAIR, ImportFile, describe, files_of
from inglenook.transfer.importing.formats import (
    chatgpt,
    claude,
    jan,
    llama_cpp,
    lm_studio,
    open_webui,
    own,
)
from inglenook.transfer.importing.image_files import ImageFiles
from inglenook.transfer.importing.images import ReadImageFile, with_own_images
from inglenook.transfer.importing.json_stream import JsonValues
from inglenook.transfer.importing.projects import from_foreign
from inglenook.transfer.importing.records import (
    IMPORT_LIMIT,
    NO_MESSAGES,
    ForeignChat,
    ForeignProject,
    Skip,
    UnreadableError,
)
from inglenook.transfer.importing.tree_conversion import digest, to_archive
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import MESSAGE_LIMIT

FORMATS = (own, claude, chatgpt, open_webui, llama_cpp, jan, lm_studio)
IN_LINES = (llama_cpp, jan)
"""The JSON Lines formats, which have a heading line and then a line for each message."""
KNOWN = (
    "the exports of ChatGPT, Claude, Open WebUI and llama.cpp's web UI, "
    "the chat folders of LM Studio and Jan, and its own JSON"
)
MOST_UNKNOWN = 1000
"""A file that opens with this many values of no known format is not read to its end."""
FILES_TO_TRY = 200
VALUES_TO_TRY = 50


def read_chats(
    paths: Sequence[Path], on_progress: Callable[[float], object] = lambda _: None
) -> Iterator[Archive | ProjectArchive | Skip]:
    """`on_progress` is called often, also while no chat is found, and may raise to end it."""
    faults: list[Skip] = []
    manifests: dict[Path, Skip] = {}
    without_chats, found = dict.fromkeys(paths), False
    with ExitStack() as zips:
        listed = _listed(paths, zips, on_progress)
        total, done = sum(_size(entries) for entries in listed) or 1, 0

        def on_read(size: int) -> None:
            on_progress(min((done + size) / total, 1))

        for path, entries in zip(paths, listed, strict=True):
            files = [each for each in entries if isinstance(each, ImportFile)]
            images = ImageFiles(path, zips)
            if lost := [each for each in entries if isinstance(each, Skip)]:
                faults += (Skip(one_line(each.name), each.reason) for each in lost)
                without_chats.pop(path, None)
            for _, pair in groupby(files, key=_chat_folder):
                group = list(pair)
                for chat in _known(group, on_read):
                    if chat == claude.MANIFEST:
                        manifests[path] = Skip(_name(group), claude.MANIFEST)
                        continue
                    without_chats.pop(path, None)
                    if isinstance(chat, str):
                        faults.append(Skip(_name(group), chat))
                    elif isinstance(chat, ForeignProject):
                        found = True
                        yield _read_project(chat)
                    else:
                        found = True
                        yield _read(*chat, group, images.read)
                done += _size(group)
    if found:
        yield from faults
        yield from (
            manifests.get(path) or Skip(names_of([path]), "it holds no chats of a known format")
            for path in without_chats
        )
    elif manifest := next(iter(manifests.values()), None):
        raise InglenookError(f"{manifest.name} cannot be imported: {manifest.reason}.")
    elif faults:
        name, reason = faults[0].name, faults[0].reason
        raise InglenookError(f"{name} cannot be imported: {reason}. Inglenook reads {KNOWN}.")
    else:
        raise InglenookError(f"No chats were found in {names_of(paths)}. Inglenook reads {KNOWN}.")


def names_of(paths: Sequence[Path]) -> str:
    return one_line(", ".join(path.name or str(path) for path in paths))


def holds_chats(path: Path) -> bool:
    """A quick look at the start of a file, or of the first files in a folder or a zip.

    Other JSON can have a field of the same name as an export's, so it takes a message to tell.
    """
    with ExitStack() as zips:
        for file in islice(files_of(path, zips), FILES_TO_TRY):
            if isinstance(file, ImportFile):
                values = islice(_values([file], lambda _: None), VALUES_TO_TRY)
                if any(isinstance(value, Fields) and _is_chat(value, file) for value in values):
                    return True
            elif path.is_file():
                return True  # A zip that cannot be looked into, of which an import will say why.
    return False


def _is_chat(value: Fields, file: ImportFile) -> bool:
    if not (format_ := _format(value)):
        return (
            bool(_in_lines(value)) or claude.is_manifest(value) or bool(claude.read_project(value))
        )
    chat = _read(format_, value, [file], None)
    return isinstance(chat, Archive) or chat.reason != NO_MESSAGES


def _listed(
    paths: Sequence[Path], zips: ExitStack, on_progress: Callable[[float], object]
) -> list[list[ImportFile | Skip]]:
    listed: list[list[ImportFile | Skip]] = []
    size = 0
    for path in paths:
        listed.append([])
        for entry in files_of(path, zips):
            on_progress(0)
            listed[-1].append(entry)
            if (size := size + _size([entry])) > IMPORT_LIMIT:
                raise InglenookError(
                    f"{names_of(paths)} holds more than the limit of 4 GB of JSON. "
                    "Import it in parts."
                )
    return listed


def _size(entries: Sequence[ImportFile | Skip]) -> int:
    return sum(each.size for each in entries if isinstance(each, ImportFile))


def _chat_folder(file: ImportFile) -> PurePath:
    return file.path.parent if file.path.name.lower() in JAN_PAIR else file.path


def _values(group: list[ImportFile], on_read: Callable[[int], object]) -> Iterator[Fields | str]:
    """Yield each JSON value in the files, or the reason why one could not be read."""
    for file in group:
        try:
            with file.open() as content:
                for value in JsonValues(content, on_read):
                    lost = isinstance(value, UnreadableError)
                    yield str(value) if lost else Fields(value, file.path.name)
        except UnreadableError as error:
            yield f"{error}, so the rest of the file was not read"
        except FAULTS as fault:
            yield describe(fault)


def _whole_chats(values: Iterator[Fields | str]) -> Iterator[Fields | str]:
    """Pass values on, joining the lines of each JSON Lines chat into one value."""
    format_: ModuleType | None = None
    heading = Fields(None)
    lines: list[Fields] = []
    for value in values:
        if isinstance(value, str) or not (its_format := _in_lines(value)):
            yield value
            continue
        if its_format.is_heading(value) or its_format is not format_:
            if format_:
                yield format_.joined(heading, lines)
            format_, heading, lines = its_format, Fields(None), []
        if its_format.is_heading(value):
            heading = value
        else:
            lines.append(value)
    if format_:
        yield format_.joined(heading, lines)


def _known(
    group: list[ImportFile], on_read: Callable[[int], object]
) -> Iterator[tuple[ModuleType, Fields] | ForeignProject | str]:
    """Each chat with its format, or why a value is lost. Files without chats are passed over."""
    unknown: list[str] = []
    known = False
    for number, value in enumerate(_whole_chats(_values(group, on_read)), 1):
        if isinstance(value, str):
            yield value
        elif format_ := _format(value):
            known = True
            yield format_, value
        elif project := claude.read_project(value):
            yield project
        elif claude.is_manifest(value):
            yield claude.MANIFEST
        else:
            unknown.append(f"its entry {number:,} is not a chat of a known format")
        if known:
            yield from unknown
            unknown.clear()
        elif number >= MOST_UNKNOWN:
            return


def _format(chat: Fields) -> ModuleType | None:
    return next((each for each in FORMATS if each.recognises(chat)), None)


def _in_lines(line: Fields) -> ModuleType | None:
    return next((each for each in IN_LINES if each.is_heading(line) or each.is_message(line)), None)


def _read(
    format_: ModuleType, fields: Fields, group: list[ImportFile], read_image: ReadImageFile | None
) -> Archive | Skip:
    """Without `read_image`, no image is decoded."""
    title = fields.text("chat", "title")
    try:
        chat: ForeignChat | Archive = format_.read(fields)
        if isinstance(chat, ForeignChat):
            title = chat.title
            chat = to_archive(format_.NAME, chat, read_image)
        elif read_image:
            chat = with_own_images(chat, read_image)
        if any(len(message.text.encode()) > MESSAGE_LIMIT for message in chat.messages):
            raise UnreadableError("it has a message larger than the limit of 4 MB")
    except UnreadableError as error:
        return Skip(one_line(title) or f"A chat in {_name(group)}", one_line(str(error)))
    return chat


def _read_project(project: ForeignProject) -> ProjectArchive | Skip:
    try:
        return from_foreign(digest(claude.NAME, project.id), project)
    except UnreadableError as error:
        return Skip(one_line(project.name), str(error))


def _name(group: list[ImportFile]) -> str:
    path = group[-1].path
    return one_line(f"{path.parent.name}/{path.name}" if len(group) > 1 else path.name)
