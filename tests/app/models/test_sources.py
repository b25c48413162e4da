import hashlib
import json
import os
import sqlite3
import sys
from contextlib import closing

import pytest

from inglenook_engine.errors import InglenookError
from tests.support.model_files import gguf_bytes, put

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="lays out Linux's folders")
MODEL = "application/vnd.ollama.image.model"


def in_ollama(root, names, content, kind=MODEL):
    digest = hashlib.sha256(content).hexdigest()
    manifest = json.dumps({"layers": [{"mediaType": kind, "digest": f"sha256:{digest}"}]})
    for name in names:
        put(root / "manifests/registry.ollama.ai" / name, manifest)
    return put(root / "blobs" / f"sha256-{digest}", content)


def in_cache(user, commit, name, blob):
    repo = user / ".cache/huggingface/hub/models--acme--big-GGUF"
    link = repo / "snapshots" / commit / name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(put(repo / "blobs" / blob))
    return link


async def listed(library):
    await library.scan()
    return {model.name: (model.source, model.path) for model in library.models.value}


async def test_the_models_of_every_app_are_found_where_they_lie(user, library):
    studio = put(user / ".lmstudio/models/acme/one-GGUF/one-Q4_K_M.GGUF")
    ollama = in_ollama(user / ".ollama/models", ["library/two/3b"], gguf_bytes())
    jan = put(user / ".local/share/Jan/data/llamacpp/models/acme/three/model.gguf")
    gpt4all = put(user / ".local/share/nomic.ai/GPT4All/four.Q4_0.gguf")
    put(gpt4all.with_name("incomplete-more.gguf"))
    cached = in_cache(user, "abc", "five.gguf", "1")
    put(cached.parents[2] / ".no_exist/abc/six.gguf", b"")
    assert await listed(library) == {
        "one-Q4_K_M": ("LM Studio", studio),
        "two:3b": ("Ollama", ollama),
        "three": ("Jan", jan),
        "four.Q4_0": ("GPT4All", gpt4all),
        "five": ("Hugging Face cache", cached),
    }


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
async def test_folders_that_were_moved_in_an_apps_settings_are_followed(user, library, start, end):
    put(user / ".lmstudio-home-pointer", f"{start}{user}/studio{end}")
    put(user / "studio/settings.json", start + json.dumps({"downloadsFolder": f"{user}/é"}))
    put(user / "é/acme/one/one.gguf")
    in_ollama(user / "ollama elsewhere", ["someone/two/latest"], gguf_bytes())
    imported = put(user / "imported/weights.gguf")
    jan = user / ".local/share/Jan/data/llamacpp/models"
    put(jan / "three/model.yml", f"{start}model_path: {imported}{end}")
    put(user / ".config/nomic.ai/GPT4All.ini", f"{start}[General]{end}modelPath={user}/all/{end}")
    put(user / "all/four.gguf")
    assert set(await listed(library)) == {"one", "someone/two", "three", "four"}


@pytest.mark.parametrize(
    "junk", [b"", b"[1]", b"\xff\x00{", b'{"layers": 3, "downloadsFolder": 3}']
)
async def test_another_apps_damaged_settings_hide_nothing_else(user, library, junk):
    for name in (
        ".lmstudio/settings.json",
        ".lmstudio-home-pointer",
        ".local/share/Ollama/db.sqlite",
        ".ollama/models/manifests/host/library/bad/latest",
        ".local/share/Jan/data/llamacpp/models/bad/model.yml",
        ".config/nomic.ai/GPT4All.ini",
    ):
        put(user / name, junk)
    put(user / ".lmstudio/models/acme/one/one.gguf")
    assert set(await listed(library)) == {"one"}


async def test_a_model_with_many_links_and_tags_is_listed_once(user, library):
    blob = in_ollama(
        user / ".ollama/models", ["library/two/3b", "library/two/latest"], gguf_bytes()
    )
    (user / "mine").mkdir()
    (user / "mine/soft.gguf").symlink_to(blob)
    os.link(blob, user / "mine/hard.gguf")
    (user / "mine/loop").symlink_to(user / "mine")
    in_cache(user, "old", "five.gguf", "1")
    in_cache(user, "new", "five.gguf", "1")
    await library.add(user / "mine")
    assert set(await listed(library)) == {"two:3b", "five"}
    for alias in ("two", "TWO:latest", user / "mine/soft.gguf"):
        assert (await library.find(alias)).name == "two:3b"


async def test_a_split_model_in_the_cache_keeps_the_path_beside_its_other_parts(user, library):
    first = in_cache(user, "abc", "big-Q8_0-00001-of-00002.gguf", "1")
    in_cache(user, "abc", "big-Q8_0-00002-of-00002.gguf", "2")
    assert (await library.find("ACME/big-gguf:q8_0")).path == first


async def test_both_of_ollamas_manifest_folders_are_read_and_the_newer_wins(user, library):
    root = user / ".ollama/models"
    old = in_ollama(root, ["library/old/latest"], gguf_bytes())
    in_ollama(root, ["library/both/latest"], gguf_bytes(values=96))
    blobs = {}
    for values, name in ((128, "both"), (160, "runners")):
        blobs[name] = in_ollama(root, ["x"], gguf_bytes(values=values))
        manifest = (root / "manifests/registry.ollama.ai/x").read_bytes()
        if name == "runners":
            put(root / "blobs" / f"sha256-{'1' * 64}", manifest)
            manifest = json.dumps({"manifests": [{"digest": f"sha256:{n * 64}"} for n in "01"]})
        link = root / "manifests-v2/ollama.com/library" / name / "latest"
        link.parent.mkdir(parents=True)
        link.symlink_to(put(root / "blobs" / f"sha256-{values:064}", manifest))
    assert await listed(library) == {n: ("Ollama", b) for n, b in (blobs | {"old": old}).items()}


async def test_an_ollama_manifest_without_a_gguf_is_passed_over(user, library):
    in_ollama(user / ".ollama/models", ["library/cloud/latest"], b"{}", kind="tensor")
    assert await listed(library) == {}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gguf_bytes("gptoss"), "gptoss"),
        (gguf_bytes("mistral3", tensors=["token_embd.weight", "v.blk.0.attn_k.weight"]), "image"),
        (gguf_bytes("qwen35", {"qwen35.rope.dimension_sections": [11, 11, 10]}), "position"),
        (gguf_bytes("gemma3"), "lacks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_only_those_ollama_files_that_llama_cpp_refuses_say_so(user, library, content, cause):
    root = user / ".ollama/models"
    in_ollama(root, ["library/patched/latest"], content)
    plain = gguf_bytes("gemma3", {"gemma3.attention.layer_norm_rms_epsilon": 1e-6})
    in_ollama(root, ["library/plain/latest"], plain)
    assert (await library.find("plain")).can_chat
    with pytest.raises(InglenookError, match=f"Only Ollama can load .*patched.*{cause}"):
        await library.find("patched")


async def test_another_apps_file_is_never_deleted(user, library):
    path = put(user / ".lmstudio/models/acme/one/one.gguf")
    model = await library.find("one")
    for deletion in (library.remove("one"), library.delete(model), library.hide(model)):
        with pytest.raises(InglenookError, match="LM Studio"):
            await deletion
    assert os.listdir(path.parent) == ["one.gguf"]  # noqa: PTH208


async def test_a_model_that_another_app_has_is_not_downloaded_again(user, launch, hub):
    path = put(user / ".lmstudio/models/acme/one-GGUF/one-Q4_K_M.gguf")
    assert (await launch()[1].pull("acme/one-GGUF:Q4_K_M")).path == path
    assert hub.requests == []


async def test_looking_in_other_apps_can_be_switched_off(user, library, monkeypatch):
    put(user / ".lmstudio/models/acme/one/one.gguf")
    monkeypatch.setenv("INGLENOOK_OTHER_APPS", "0")
    assert await listed(library) == {}


async def test_the_folder_chosen_in_ollamas_app_is_followed_and_its_database_left_alone(
    user, library
):
    blob = in_ollama(user / "big disk", ["library/two/3b"], gguf_bytes())
    database = put(user / ".local/share/Ollama/db.sqlite", b"")
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("CREATE TABLE settings AS SELECT ? AS models", [f"{user}/big disk"])
    assert await listed(library) == {"two:3b": ("Ollama", blob)}
    assert list(database.parent.iterdir()) == [database]
