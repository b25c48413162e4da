import json

from inglenook.chats.project import Project, ProjectArchive
from inglenook.chats.records import ChatSettings
from inglenook.chats.store import chat_rows, project_rows
from inglenook.documents.records import Attachment, document_id
from inglenook.transfer.as_json import as_json
from tests.support.sample_chats import archive, database, on_disk, store, thread
from tests.support.sample_exports import bring_in, chatgpt, claude, undo, write

CLAUDE_PROJECTS = [
    {
        "uuid": "p1",
        "name": "Thesis",
        "prompt_template": "Cite pages.",
        "docs": [{"filename": "outline.md", "content": "Chapter one"}],
    },
    {"uuid": "p0", "name": "How to use Claude", "is_starter_project": True, "docs": []},
]


def stored_projects():
    with database() as db:
        return [project_rows.read_archive(db, each.id) for each in project_rows.list_projects(db)]


def places():
    """Each chat's project's name, and whether the chat is archived, in order."""
    names = {each.project.id: each.project.name for each in stored_projects()}
    with database() as db:
        return sorted((names.get(c.project, ""), c.archived) for c in chat_rows.list_chats(db))


def in_thesis(**fields):
    chat = claude()
    return (chat[0] if isinstance(chat, list) else chat) | fields


def test_claudes_projects_come_with_their_chats_and_go_with_an_undo(tmp_path):
    write(
        tmp_path / "in" / "conversations.json",
        [in_thesis(project={"uuid": "p1", "name": "Thesis"})],
    )
    write(tmp_path / "in" / "projects.json", CLAUDE_PROJECTS)
    outcome = bring_in(tmp_path / "in")
    [thesis] = stored_projects()
    assert (thesis.project.instructions, [*thesis.documents.values()]) == (
        "Cite pages.",
        ["Chapter one"],
    )
    assert (outcome.projects, outcome.skipped, places()) == (1, 0, [("Thesis", False)])
    assert bring_in(tmp_path / "in").id is None
    undo(outcome)
    assert stored_projects() == []


def test_a_project_that_comes_in_a_later_file_gathers_its_chats(tmp_path):
    bring_in(write(tmp_path / "conversations.json", [in_thesis(project_uuid="p1")]))
    assert places() == [("", False)]
    bring_in(write(tmp_path / "projects.json", CLAUDE_PROJECTS))
    assert places() == [("Thesis", False)]


def test_chatgpts_projects_and_archive_are_kept_but_a_custom_gpt_is_no_project(tmp_path):
    chats = [
        chatgpt("a", "One", "Yes", gizmo_id="g-p-67ab12cd"),
        chatgpt("b", "Two", "Yes", gizmo_id="g-p-67ab12cd", is_archived=True),
        chatgpt("c", "Three", "Yes", gizmo_id="g-p-99ff", gizmo_name="Trip"),
        chatgpt("d", "Four", "Yes", gizmo_id="g-abc123"),
    ]
    bring_in(write(tmp_path / "conversations.json", chats))
    unnamed = "ChatGPT project 12cd"
    assert places() == [("", False), (unnamed, False), (unnamed, True), ("Trip", False)]


def test_importing_again_files_a_chat_that_had_no_project(tmp_path):
    bring_in(write(tmp_path / "old.json", [chatgpt("a", "One", "Yes")]))
    again = [chatgpt("a", "One", "Yes", gizmo_id="g-p-1", gizmo_name="Trip")]
    outcome = bring_in(write(tmp_path / "new.json", again))
    assert (outcome.updated, places()) == (1, [("Trip", False)])
    undo(outcome)
    assert (places(), stored_projects()) == ([("", False)], [])


def test_our_json_keeps_the_project_but_no_path_and_no_server(tmp_path):
    file = Attachment(document=document_id("Rent"), name="lease.txt", characters=4, tokens=1)
    settings = ChatSettings(system_prompt="Be careful.", tools=("python", "calendar"))
    project = Project(
        id="p",
        name="Flat",
        created=1,
        model="first",
        settings=settings,
        files=(file,),
        paths={"lease.txt": "/private/lease.txt"},
    )
    store(archive(thread("Hi", "Hello"), project="p", archived=True))
    with database() as db:
        project_rows.add(db, ProjectArchive(project, {file.document: "Rent"}))
        exported = as_json(on_disk("chat"))
        chat_rows.delete_chat(db, "chat")
        project_rows.delete(db, "p")
    assert "/private" not in exported
    edited = json.loads(exported)
    edited["project"]["project"]["paths"] = project.paths
    bring_in(write(tmp_path / "chat.json", edited))
    [back] = stored_projects()
    assert places() == [("Flat", True)]
    assert (back.project.files, back.documents) == ((file,), {file.document: "Rent"})
    assert (back.project.paths, back.project.model) == ({}, "first")
    assert back.project.settings == ChatSettings(system_prompt="Be careful.", tools=("python",))
