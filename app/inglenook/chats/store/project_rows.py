"""Queries on the `projects` table, and on the text of their files."""

import hashlib
from collections.abc import Iterable, Mapping
from itertools import chain, count
from sqlite3 import Connection
from typing import Any

import msgspec

from inglenook.chats.project import Project, ProjectArchive
from inglenook.chats.store.chat_rows import read_attachments, read_settings
from inglenook.chats.store.columns import JsonColumn, read_text, read_time
from inglenook.clean_text import json_text

_COLUMNS = "id, name, created, trashed, model, settings, files, paths"
_read_paths = JsonColumn[dict[str, str]]("a project’s folders", dict[str, str], {})


def list_projects(db: Connection) -> list[Project]:
    """Every project, those in the trash included."""
    return [_project(*row) for row in db.execute(f"SELECT {_COLUMNS} FROM projects")]


def save(db: Connection, project: Project, import_: int | None = None) -> None:
    """Store a project. Unless `import_` is given, undoing an import no longer removes it."""
    db.execute(
        f"""INSERT INTO projects ({_COLUMNS}, import)
        VALUES (:id, :name, :created, :trashed, :model, :settings, :files, :paths, :import)
        ON CONFLICT (id) DO UPDATE SET name = :name, trashed = :trashed, model = :model,
            settings = :settings, files = :files, paths = :paths, import = :import""",
        msgspec.structs.asdict(project)
        | {name: json_text(getattr(project, name)) for name in ("settings", "files", "paths")}
        | {"import": import_},
    )
    _drop_unused_texts(db, project.id)


def delete(db: Connection, project: str) -> None:
    db.execute("DELETE FROM projects WHERE id = ?", (project,))


def save_texts(db: Connection, project: str, texts: Mapping[str, str]) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO project_documents SELECT id, ?, ? FROM projects WHERE id = ?",
        ((document, text, project) for document, text in texts.items()),
    )
    _drop_unused_texts(db, project)


def read_texts(db: Connection, documents: Iterable[str]) -> dict[str, str]:
    """The texts with these ids, from whichever project has them."""
    query = "SELECT id, text FROM project_documents WHERE id = ? LIMIT 1"
    return dict(row for each in documents for row in db.execute(query, (each,)))


def read_archive(db: Connection, project: str | None) -> ProjectArchive | None:
    """The project with its files' text, unless it is in the trash."""
    query = f"SELECT {_COLUMNS} FROM projects WHERE id = ? AND trashed IS NULL"
    if not (row := db.execute(query, (project,)).fetchone()):
        return None
    stored = _project(*row)
    return ProjectArchive(stored, read_texts(db, (file.document for file in stored.files)))


def add(db: Connection, archive: ProjectArchive, import_: int | None = None) -> bool:
    """Add a project, and return True, unless the history has it.

    A stored one is left as it is, unless it is no more than a name that an import gave it.
    """
    project = archive.project
    query = """SELECT name, import, import NOT NULL AND files = '[]' AND settings = '{}'
        FROM projects WHERE id = ?"""
    if stored := db.execute(query, (project.id,)).fetchone():
        name, import_, is_bare = stored
        if not (is_bare and (project.files or project.instructions)):
            return False
    else:
        live = db.execute("SELECT name FROM projects WHERE trashed IS NULL")
        taken = [read_text(name) for (name,) in live] if project.trashed is None else []
        name = name_apart(project.name, taken)
    save(db, msgspec.structs.replace(project, name=name), import_)
    save_texts(db, project.id, archive.documents)
    return not stored


def add_beside(db: Connection, archive: ProjectArchive, import_: int) -> bool:
    """Add a copy of a stored project, if `archive` has instructions or a file that it lacks."""
    theirs = archive.project
    query = f"SELECT {_COLUMNS} FROM projects WHERE id = ?"
    here = _project(*db.execute(query, (theirs.id,)).fetchone())
    lacking = archive.documents.keys() - {file.document for file in here.files}
    if not lacking and theirs.instructions in ("", here.instructions):
        return False
    # The id follows from the content, so that restoring again adds no second copy.
    content = json_text([theirs.id, theirs.instructions, sorted(archive.documents)])
    copy_id = hashlib.sha256(content.encode()).hexdigest()[:32]
    copy = msgspec.structs.replace(theirs, id=copy_id, name=f"{theirs.name} (from a backup)")
    return add(db, ProjectArchive(copy, archive.documents), import_)


def name_apart(name: str, taken: Iterable[str]) -> str:
    """`name`, with a number if it is taken in any letter case."""
    folded = {each.casefold() for each in taken}
    names = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(each for each in names if each.casefold() not in folded)


def undo_import(db: Connection, import_: int) -> None:
    """Remove the projects that an import added, unless one has been changed or holds a chat."""
    db.execute(
        """DELETE FROM projects WHERE import = ? AND id NOT IN (
            SELECT project FROM chats WHERE project NOT NULL AND hidden IS NULL
        )""",
        (import_,),
    )


def _drop_unused_texts(db: Connection, project: str) -> None:
    db.execute(
        """DELETE FROM project_documents WHERE project = :id AND id NOT IN (
            SELECT json_extract(value, '$.document')
            FROM json_each((SELECT files FROM projects WHERE id = :id))
        )""",
        {"id": project},
    )


def _project(*row: Any) -> Project:
    project, name, created, trashed, model, settings, files, paths = row
    return Project(
        id=project,
        name=read_text(name),
        created=read_time(created),
        trashed=None if trashed is None else read_time(trashed),
        model=None if model is None else read_text(model),
        settings=read_settings(settings),
        files=read_attachments(files),
        paths=_read_paths(paths),
    )
