"""The projects of an export, made safe to store."""

import time

from msgspec.structs import replace

from inglenook.chats.project import Project, ProjectArchive
from inglenook.chats.records import ChatSettings
from inglenook.clean_text import one_line
from inglenook.documents.records import Attachment, Document, document_id
from inglenook.tools.records import only_built_in
from inglenook.transfer.importing.fields import LATEST
from inglenook.transfer.importing.records import ForeignProject, UnreadableError
from inglenook_engine.requests import MESSAGE_LIMIT
from inglenook_engine.text.tokens import well_formed

UNNAMED = "Imported project"


def from_foreign(project_id: str, foreign: ForeignProject) -> ProjectArchive:
    documents: list[Document] = []
    for name, content in foreign.files:
        if (text := well_formed(content).replace("\f", "\n").replace("\0", "")).strip():
            file = Attachment(
                document=document_id(text),
                name=one_line(name).replace("/", " ") or "Untitled",
                characters=len(text),
                tokens=len(text.encode()) // 4 + 1,
            )
            documents.append(Document(file, text).named_apart(d.attachment for d in documents))
    project = Project(
        id=project_id,
        name=foreign.name,
        created=foreign.created or time.time(),
        settings=ChatSettings(system_prompt=well_formed(foreign.instructions)),
        files=tuple(document.attachment for document in documents),
    )
    return checked(ProjectArchive(project, {d.attachment.document: d.text for d in documents}))


def checked(archive: ProjectArchive) -> ProjectArchive:
    """The project without what only the user may choose: paths, and tool servers."""
    project = archive.project
    texts = {file.document: archive.documents.get(file.document, "") for file in project.files}
    if not all(text.strip() and document_id(text) == name for name, text in texts.items()):
        raise UnreadableError("it is damaged: the text of a project's file is missing or changed")
    if not 0 <= project.created < LATEST:
        raise UnreadableError("it is damaged: a date is out of range")
    if len(project.instructions.encode()) > MESSAGE_LIMIT:
        raise UnreadableError("its project's instructions are larger than the limit of 4 MB")
    safe = replace(
        project,
        name=one_line(project.name) or UNNAMED,
        trashed=None,
        settings=replace(project.settings, tools=only_built_in(project.settings.tools)),
        files=tuple(replace(file, images=()) for file in project.files),
        paths={},
    )
    return ProjectArchive(safe, texts)
