import os
import subprocess
import sys
import threading

import pytest

from inglenook.models import headers
from inglenook_engine.errors import InglenookError, ModelFileError
from tests.support.model_files import gguf_bytes, put


@pytest.fixture
def mine(tmp_path):
    return tmp_path / "my módels"


@pytest.fixture
def reads(monkeypatch):
    """The thread of each reading of a header."""
    threads, read = [], headers.read_model

    def counted(path):
        threads.append(threading.current_thread())
        return read(path)

    monkeypatch.setattr(headers, "read_model", counted)
    return threads


def names(library):
    return [model.name for model in library.models.value]


async def test_a_model_shows_its_title_size_quantisation_and_context(library, mine):
    put(mine / "Llama-3-8B.Q5_K_S.gguf", content := gguf_bytes(keys={"llama.context_length": 777}))
    put(mine / "unlabelled.gguf")
    named, unlabelled = await library.add(mine)
    assert (named.title, named.quantisation, named.context) == ("Llama-3-8B", "Q5_K_S", 777)
    assert named.size == len(content)
    assert unlabelled.quantisation == "Q4_K_M"
    assert library.header(named).get("context_length") == 777


@pytest.mark.parametrize(
    ("ending", "can_think"),
    [("{% if enable_thinking %}<think>{% endif %}", True), ("{# It cannot think. #}", False)],
)
async def test_the_template_tells_whether_a_model_can_think(library, mine, ending, can_think):
    template = "{{ messages[0].content }}" + ending
    put(mine / "model.gguf", gguf_bytes(keys={"tokenizer.chat_template": template}))
    assert [model.can_think for model in await library.add(mine)] == [can_think]


async def test_a_name_stays_with_its_file_when_a_namesake_arrives_or_leaves(launch, mine):
    first = put(mine / "z/Same.gguf")
    await launch()[0].add(mine)
    second = put(mine / "a/same.gguf")
    library, _ = launch()
    assert (await library.find("SAME")).path == first
    assert (await library.find("same-2")).path == second
    first.unlink()
    assert (await launch()[0].find("same-2")).path == second


async def test_a_file_that_is_moved_keeps_its_name(library, mine):
    path = put(mine / "a/one.gguf")
    await library.add(mine)
    path.parent.rename(mine / "b")
    await library.scan()
    assert [(m.name, m.path) for m in library.models.value] == [("one", mine / "b/one.gguf")]


async def test_a_model_given_by_path_keeps_its_name_for_this_run_only(launch, mine, monkeypatch):
    put(mine / "given.gguf")
    monkeypatch.chdir(mine)
    library, _ = launch()
    model = await library.find("given.gguf")
    await library.scan()
    assert await library.find("Given") == model
    assert model.path == mine / "given.gguf"
    with pytest.raises(InglenookError, match="No model is called 'given'"):
        await launch()[0].find("given")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (b"<!DOCTYPE html><html>", "HTML page"),
        (gguf_bytes()[:-100], "truncated"),
        (gguf_bytes("zebra"), "unknown architecture 'zebra'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_path_is_refused_by_name_and_cause(library, mine, content, cause):
    path = mine / "bad.gguf" if content is None else put(mine / "bad.gguf", content)
    for use in (library.find, library.add):
        with pytest.raises(ModelFileError, match=f"bad.gguf.*{cause}"):
            await use(str(path))
    await library.scan()
    assert names(library) == []


@pytest.mark.parametrize(
    ("wanted", "remedy"),
    [
        ("gema-4b", "Did you mean gemma-4b?"),
        ("acme/new:q4_0", "inglenook models pull acme/new:Q4_0"),
        ("", "models list"),
        ("a\0b", "models list"),
        ("x" * 5000, "models list"),
        ("/", "is a folder"),
    ],
    ids=range(6),
)
async def test_an_unknown_name_gets_a_remedy(library, mine, wanted, remedy):
    await library.add(put(mine / "gemma-4b.gguf"))
    with pytest.raises(InglenookError) as refusal:
        await library.find(wanted)
    assert remedy in str(refusal.value)


async def test_split_files_are_one_model_and_a_missing_part_is_named(library, mine):
    parts = [put(mine / f"big-Q4_0-0000{n}-of-00003.gguf") for n in (1, 2, 3)]
    (model,) = await library.add(mine)
    assert (model.name, model.path, model.size) == ("big-Q4_0", parts[0], 3 * len(gguf_bytes()))
    assert await library.find(parts[2]) == model
    for part in parts[1], parts[0]:
        part.unlink()
        await library.scan()
        with pytest.raises(ModelFileError, match=part.name):
            await library.find("big-Q4_0")
        put(part)
        assert (await library.find("big-Q4_0")).can_chat


@pytest.mark.parametrize(
    ("architecture", "keys", "kind"),
    [
        ("clip", {}, "projector"),
        ("llama", {"general.type": "adapter"}, "adapter"),
        ("nomic-bert", {}, "embedding"),
        ("qwen3", {"qwen3.pooling_type": 3}, "embedding"),
        ("flux", {"flux.block_count": 0}, "other"),
    ],
)
async def test_what_cannot_chat_is_not_offered(library, mine, architecture, keys, kind):
    put(mine / "thing.gguf", gguf_bytes(architecture, keys))
    assert [model.kind for model in await library.add(mine)] == [kind]
    assert await library.default() is None
    with pytest.raises(ModelFileError, match="Choose a chat model"):
        await library.find("thing")


async def test_headers_are_read_once_off_the_loop_and_again_when_changed(launch, mine, reads):
    content = gguf_bytes()
    paths = [put(mine / f"{number}.gguf", content) for number in range(200)]
    await launch()[0].add(mine)
    assert len(reads) == 200
    assert threading.current_thread() not in reads
    put(paths[7], gguf_bytes(keys={"llama.context_length": 99}, values=128))
    library, _ = launch()
    await library.scan()
    assert (len(names(library)), len(reads)) == (200, 201)
    assert (await library.find("7")).context == 99


async def test_finding_one_model_reads_no_other_header(library, home, reads):
    for number in range(5):
        put(home / f"models/{number}.gguf")
    await library.find("3")
    assert len(reads) == 1


async def test_a_damaged_cache_and_register_are_made_again(launch, mine, home):
    await launch()[0].add(put(mine / "one.gguf"))
    for path in (*(home / "cache/headers").iterdir(), home / "model-names.json"):
        path.write_bytes(path.read_bytes()[:20])
    assert (await launch()[0].find("one")).context == 4096


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any bytes")
async def test_odd_files_in_a_folder_stop_nothing(library, mine):
    put(mine / os.fsdecode(b"caf\xe9\n.gguf"))
    put(mine / "._apple.gguf", b"\0\5\26\7")
    os.mkfifo(mine / "pipe.gguf")
    (mine / "dangling.gguf").symlink_to("nowhere")
    await library.add(mine)
    assert names(library) == ["caf__"]


async def test_removing_the_users_own_file_or_folder_only_forgets_it(launch, mine):
    single, inside = put(mine / "single.bin"), put(mine / "folder/inside.gguf")
    library, _ = launch()
    await library.add(single)
    await library.add(inside.parent)
    with pytest.raises(InglenookError, match="remove its folder"):
        await library.remove("inside")
    await library.remove("single.bin")
    await library.remove(str(inside.parent))
    assert await launch()[0].default() is None
    assert single.exists()
    assert inside.exists()


async def test_paths_added_by_two_processes_are_both_kept(launch, mine):
    window, command_line = launch()[0], launch()[0]
    await command_line.add(put(mine / "a.gguf"))
    assert (await window.find("a")).name == "a"
    await window.add(put(mine / "b.gguf"))
    assert names(window) == ["a", "b"]


async def test_the_default_is_the_last_used_if_it_is_still_sound(launch, mine, home):
    put(mine / "small.gguf")
    large = put(mine / "large.gguf", gguf_bytes(values=640))
    put(home / "settings.json", '{"last_model": "large"}')
    library, _ = launch()
    await library.add(mine)
    assert (await library.default()).name == "large"
    large.write_bytes(b"")
    assert (await library.default()).name == "small"


async def test_the_first_default_is_the_smallest_model_that_is_not_a_toy(library, home):
    defaults = []
    for megabytes in (100, 400, 9000, 2000):
        os.truncate(put(home / f"models/{megabytes}.gguf"), megabytes * 10**6)
        defaults.append((await library.default()).name)
    assert defaults == ["100", "400", "9000", "2000"]


def test_launching_imports_no_heavy_library():
    code = "import sys; from inglenook.models.hub import browse, downloads; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"huggingface_hub", "httpx2", "gguf", "numpy", "keyring", "yaml"} & set(imported)


def large(path, content=None):
    """As large as a file with a vocabulary."""
    os.truncate(put(path, content), 2**21)
    return path


async def test_many_large_headers_are_parsed_in_another_process_and_once(launch, mine, reads):
    for number in range(6):
        large(mine / f"{number}.gguf", gguf_bytes(keys={"llama.context_length": 100 + number}))
    large(mine / "page.gguf", "<!DOCTYPE html>")
    library, _ = launch()
    *sound, page = await library.add(mine)
    assert [model.context for model in sound] == [100, 101, 102, 103, 104, 105]
    assert library.header(sound[2]).get("context_length") == 102
    assert "HTML page" in page.problem
    later, _ = launch()
    assert [await later.find(str(number)) for number in range(6)] == sound
    await later.scan()
    assert (later.models.value, reads) == (library.models.value, [])


async def test_a_file_whose_drive_failed_is_tried_again(library, mine, monkeypatch):
    def fail(*_):
        raise OSError(5, "Input/output error")

    put(mine / "one.gguf")
    with monkeypatch.context() as patch:
        patch.setattr("inglenook_engine.weights.header._parse", fail)
        assert "Input/output error" in (await library.add(mine))[0].problem
    await library.scan()
    assert library.models.value[0].can_chat


@pytest.mark.parametrize(
    ("file", "declared", "title"),
    [
        ("135m-q8", "SmolLM2-135M-Instruct", "SmolLM2-135M-Instruct"),
        ("unsloth.Q4_K_M", "acme/Tutor 3B", "Tutor 3B"),
        ("sha256-" + "6a0746a1ec1aef3e" * 4, "Llama 3\n8B", "Llama 3_8B"),
        ("Yi-34B-Q4_0", "LLaMA v2", "Yi-34B"),
        ("7b-Q4_0", "Checkpoint 500", "7b"),
        ("7b-Q4_0", 7, "7b"),
    ],
)
async def test_a_header_titles_a_file_whose_name_says_nothing(library, mine, file, declared, title):
    content = gguf_bytes(keys={"general.name": declared})
    [model] = await library.add(put(mine / f"{file}.gguf", content))
    assert (model.name, model.title) == (file, title)


@pytest.mark.parametrize("folder", ["私の\u3000モデル", "10.30\u202fAM", "مدل\u200cها"])
async def test_a_path_with_another_scripts_spaces_is_kept(launch, mine, folder):
    path = put(mine / folder / "My\u00a0model.gguf")
    await launch()[0].add(path)
    assert (await launch()[0].find("My model")).path == path
