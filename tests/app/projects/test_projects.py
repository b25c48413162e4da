import pytest
from msgspec.structs import replace

from inglenook.chats.records import ChatSettings
from inglenook.chats.store.search import SearchScope
from inglenook.documents import index
from inglenook.projects.origins import origins
from inglenook.services import open_services
from inglenook.settings import ModelSettings
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import Sampling
from tests.support import image_files
from tests.support.sample_chats import files_holding, say


@pytest.fixture
def projects(scripted_services, chats):
    return scripted_services.projects


@pytest.fixture
def flat(projects):
    project = projects.create("Flat hunt").id
    projects.set_settings(project, ChatSettings(system_prompt="Be a careful tenant."))
    return project


async def add(projects, project, *paths):
    files = projects.files(project)
    files.add(paths)
    await files.finished()
    return files.last_reading.value


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


async def seen(chat, text="Hello?"):
    return await chat.state.prompt((await say(chat, text)).id)


async def test_a_new_chat_starts_with_all_that_its_project_has(
    chats, projects, flat, machine, tmp_path
):
    settings = ChatSettings(
        system_prompt="Be brief.", sampling=Sampling(top_k=7), thinking=False, tools=("files",)
    )
    projects.set_settings(flat, settings)
    projects.set_model(flat, "second")
    await add(projects, flat, written(tmp_path / "lease.txt", "The rent is 875."))
    chat = chats.new("first", project=flat)
    prompt = await seen(chat, "How much?")
    assert prompt.index("Be brief.") < prompt.index("The rent is 875.") < prompt.index("How much?")
    request = machine.scripts["second"].requests[-1]
    assert (request.sampling.top_k, request.thinking, bool(request.tools)) == (7, False, True)
    assert chat.branch[0].attachments == ()
    assert (await chats.fork(chat)).chat.value.project == flat


async def test_a_moved_chat_follows_the_project_until_the_move_is_undone(chats, flat):
    chat = chats.new(settings=ChatSettings(system_prompt="Rhyme."))
    await say(chat, "One")
    undo = chats.move([chat.id], flat)
    assert "Be a careful tenant.\n\nRhyme." in await seen(chat)
    undo()
    assert "tenant" not in await seen(chat)


@pytest.mark.parametrize("memory", ["plain", "window", "recurrent"])
async def test_the_second_chat_reads_only_its_question(
    chats, projects, flat, script, memory, tmp_path
):
    script.capabilities = replace(script.capabilities, memory=memory)
    await add(projects, flat, written(tmp_path / "lease.txt", "The rent is due. " * 120))
    first = (await say(chats.new(project=flat), "When is the rent due each month?")).report
    second = (await say(chats.new(project=flat), "And how much is it?")).report
    assert first.prompt_tokens - first.cached_tokens > 2000
    assert second.prompt_tokens - second.cached_tokens < 80


async def test_files_too_long_for_the_context_are_searched(chats, projects, flat, tmp_path):
    text = "Nothing to see here.\n\n" * 2000 + "The deposit is 1750 euros."
    await add(projects, flat, written(tmp_path / "lease.txt", text))
    assert "1750 euros" in await seen(chats.new(project=flat), "What is the deposit?")


async def test_refreshing_a_folder_follows_the_disk(chats, projects, flat, tmp_path):
    folder = tmp_path / "papers"
    for name in ("kept", "edited", "dropped"):
        written(folder / f"{name}.txt", f"Old {name} text")
    await add(projects, flat, folder)
    written(folder / "edited.txt", "New edited text")
    written(folder / "new.txt", "A new file")
    (folder / "dropped.txt").unlink()
    files = projects.files(flat)
    files.refresh("papers")
    await files.finished()
    reading = files.last_reading.value
    assert (reading.added, reading.changed, reading.removed) == (1, 1, 1)
    expected = ["New edited text", "Old kept text", "A new file"]
    assert [each.text for each in await files.load("papers")] == expected

    folder.rename(tmp_path / "unplugged")
    files.refresh("papers")
    await files.finished()
    assert "papers cannot be read" in files.last_reading.value.skipped[0].message
    assert [each.text for each in await files.load("papers")] == expected


async def test_files_of_one_name_stay_apart_and_an_image_is_refused(projects, flat, tmp_path):
    (image := tmp_path / "plan.png").write_bytes(image_files.plain())
    paths = (written(tmp_path / side / "notes.txt", side) for side in ("left", "right"))
    reading = await add(projects, flat, *paths, image)
    assert [file.name for file in projects.get(flat).files] == ["notes.txt", "notes (2).txt"]
    assert "holds only text" in reading.skipped[0].message
    undo = await projects.files(flat).remove("notes.txt")
    assert len(projects.get(flat).files) == 1
    undo()
    assert [each.text for each in await projects.files(flat).load("notes.txt")] == ["left"]


async def test_deleting_a_project_keeps_its_chats(
    chats, projects, flat, scripted_services, tmp_path_factory
):
    await add(projects, flat, written(tmp_path_factory.mktemp("in") / "a.txt", "Zanzibar"))
    chat = chats.new()
    await say(chat, "One")
    chats.move([chat.id], flat)
    projects.trash(flat)
    assert "tenant" not in await seen(chat)
    projects.restore(flat)
    assert projects.chats_in(flat) == [chat.id]
    await chats.save()
    assert files_holding(scripted_services.folders.data, "Zanzibar")
    await projects.delete([flat])
    assert [each.id for each in chats.all.value] == [chat.id]
    assert not files_holding(scripted_services.folders.data, "Zanzibar")


async def test_names_are_found_in_any_case_and_never_shared(projects, flat):
    assert projects.named(" flat  HUNT").id == flat
    with pytest.raises(InglenookError, match="Another project"):
        projects.create("FLAT hunt")
    with pytest.raises(InglenookError, match="The projects are: Flat hunt"):
        projects.named("Thesis")


async def test_archived_chats_leave_the_list_and_stay_in_search(chats, flat):
    inside, outside = chats.new(project=flat), chats.new()
    for chat in (inside, outside):
        await say(chat, "Deposit")
    chats.set_archived([inside.id], True)
    assert [chat.id for chat in chats.all.value] == [outside.id]
    assert len(await chats.search("deposit")) == 2
    assert [hit.chat for hit in await chats.search("deposit", SearchScope(project=flat))] == [
        inside.id
    ]
    await say(inside, "Again")
    assert (len(chats.all.value), chats.archived.value) == (2, ())


async def test_each_value_comes_from_the_nearest_place_that_has_one(
    chats, projects, flat, scripted_services, script
):
    of_model = ModelSettings(sampling=Sampling(temperature=0.1, top_k=1, top_p=0.1))
    scripted_services.settings.change(models={"first": of_model})
    projects.set_settings(flat, ChatSettings(sampling=Sampling(temperature=0.2, top_k=2)))
    chats.presets.save("Poet", ChatSettings(system_prompt="Rhyme.", thinking=False))
    chats.presets.default.set("Poet")
    chat = chats.new(project=flat)
    chat.state.set_settings(ChatSettings(sampling=Sampling(temperature=0.3)))
    await say(chat, "Hello")
    assert script.requests[-1].sampling == Sampling(temperature=0.3, top_k=2, top_p=0.1)
    found = origins(chats, chat.chat.value)
    assert [
        found[f"sampling.{name}"][:2] for name in ("temperature", "top_k", "top_p", "min_p")
    ] == [
        (0.3, "chat"),
        (2, "project"),
        (0.1, "model"),
        (None, "built in"),
    ]
    loose = chats.new()
    assert origins(chats, loose.chat.value)["system_prompt"] == ("Rhyme.", "preset", "Poet")
    loose.state.set_settings(ChatSettings())
    assert origins(chats, loose.chat.value)["thinking"][:2] == (True, "chat")


async def test_projects_the_archive_and_the_default_preset_outlast_a_restart(machine, tmp_path):
    async with open_services(machine) as services:
        project = services.projects.create("Thesis").id
        await add(services.projects, project, written(tmp_path / "a.txt", "Chapter one"))
        services.presets.save("Poet", ChatSettings(system_prompt="Rhyme."))
        services.presets.default.set("Poet")
        chat = services.chats.new(project=project)
        chat.state.set_draft("Later")
        services.chats.set_archived([chat.id], True)
    async with open_services(machine) as services:
        assert [each.project for each in services.chats.archived.value] == [project]
        assert (await services.projects.files(project).load("a.txt"))[0].text == "Chapter one"
        assert services.chats.new().chat.value.settings.system_prompt == "Rhyme."


async def test_a_projects_files_stay_indexed_when_its_chats_are_deleted(
    chats, projects, flat, tmp_path, monkeypatch
):
    await add(projects, flat, written(tmp_path / "lease.txt", "Rent is due.\n\n" * 4000))
    first = chats.new(project=flat)
    await say(first, "When is the rent due?")
    await chats.delete(first.id)
    split = []
    monkeypatch.setattr(
        index.ranking,
        "words",
        lambda text, real=index.ranking.words: split.append(text) or real(text),
    )
    assert "Rent is due." in await seen(chats.new(project=flat), "Rent?")
    assert not [text for text in split if "Rent is due." in text]


async def test_a_restored_project_brings_back_the_chats_that_went_with_it(projects, chats, flat):
    earlier, along = chats.new(project=flat), chats.new(project=flat)
    for chat in (earlier, along):
        await say(chat, "Hi")
    chats.trash(earlier.id, when=1)
    projects.trash(flat, [along.id])
    assert not chats.all.value
    projects.restore(flat)
    assert projects.chats_in(flat) == [along.id]


async def test_a_project_from_the_trash_is_numbered_if_its_name_was_taken(projects, flat):
    projects.trash(flat)
    newer = projects.create("flat hunt").id
    projects.restore(flat)
    assert (projects.named("Flat hunt").id, projects.named("Flat hunt (2)").id) == (newer, flat)


@pytest.mark.parametrize(
    ("lease", "names"),
    [
        ("Rent.", ["papers/keys.txt", "papers/lease.txt"]),
        ("Other.", ["papers/lease.txt", "papers (2)/keys.txt", "papers (2)/lease.txt"]),
    ],
)
async def test_a_restored_folder_is_recognised_by_a_file_that_it_still_has(
    projects, flat, tmp_path, lease, names
):
    folder = written(tmp_path / "papers" / "lease.txt", "Rent.").parent
    await add(projects, flat, folder)
    projects.stored.set({flat: replace(projects.get(flat), paths={})})
    written(folder / "lease.txt", lease)
    written(folder / "keys.txt", "Two keys.")
    await add(projects, flat, folder)
    assert [file.name for file in projects.get(flat).files] == names


async def test_a_summary_leaves_the_projects_files_and_instructions_in_the_prompt(
    chats, projects, flat, script, tmp_path
):
    script.context = 4096
    script.reply = lambda r: "Gist." if "Write a summary" in r.messages[-1].content else "Noted."
    await add(projects, flat, written(tmp_path / "lease.txt", "The rent is 875."))
    chat = chats.new(project=flat)
    for _ in range(9):
        prompt = await seen(chat, "word " * 80)
    assert prompt.index("careful tenant") < prompt.index("rent is 875") < prompt.index("Gist.")
