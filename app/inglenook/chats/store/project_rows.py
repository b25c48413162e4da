"""Queries on the `projects` table, and on the text of their files."""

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
        taken = {read_text(name).casefold() for (name,) in db.execute("SELECT name FROM projects")}
        names = chain([project.name], (f"{project.name} ({number})" for number in count(2)))
        name = next(each for each in names if each.casefold() not in taken)
    save(db, msgspec.structs.replace(project, name=name), import_)
    save_texts(db, project.id, archive.documents)
    return not stored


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
