"""Each model is paired with its own projector, wherever the two came from."""

import hashlib
import json

import pytest

from inglenook.folders import Folders
from inglenook.models.engine_host import load_config_for
from inglenook.settings import Settings
from inglenook_engine.errors import InglenookError
from tests.support.model_files import projector_bytes, put, seeing_model_bytes

REPO = "acme/Eye-GGUF"
MODEL, PROJECTOR = seeing_model_bytes(), projector_bytes()


async def pairs(library):
    await library.scan()
    return {m.name: m.projector and m.projector.name for m in library.models.value if m.can_chat}


@pytest.mark.parametrize(
    ("projector", "others", "paired"),
    [
        ("mmproj-F16", [], True),
        ("mmproj-model-f16", ["Eye-Q8_0"], True),
        ("mmproj-F16", ["Other-Q4_0"], False),
        ("mmproj-Eye-BF16", ["Other-Q4_0"], True),
        ("EYE.MMPROJ-Q8_0", ["Other-Q4_0"], True),
        ("mmproj-Other-F16", [], False),
    ],
)
async def test_an_added_file_is_paired_only_where_the_names_leave_no_doubt(
    library, tmp_path, projector, others, paired
):
    for name in others:
        put(tmp_path / f"files/{name}.gguf", MODEL)
    path = put(tmp_path / f"files/{projector}.gguf", PROJECTOR)
    [model] = await library.add(put(tmp_path / "files/Eye-Q4_0.gguf", MODEL))
    assert model.sees_images == paired
    options = load_config_for(model, Settings(), Folders.create()).options
    assert options.projector == (str(path) if paired else None)


@pytest.mark.parametrize(
    "content", [projector_bytes(width=96), PROJECTOR[:-40], MODEL], ids=range(3)
)
async def test_a_file_that_does_not_fit_is_neither_paired_nor_accepted(library, tmp_path, content):
    wrong = put(tmp_path / "mmproj-Eye.gguf", content)
    [model] = await library.add(put(tmp_path / "Eye.gguf", MODEL))
    assert not model.sees_images
    with pytest.raises(InglenookError, match=r"mmproj-Eye\.gguf"):
        await library.pair(model, wrong)
    await library.pair(model, put(tmp_path / "elsewhere/sight.gguf", PROJECTOR))
    assert await pairs(library) == {"Eye": "sight.gguf"}


async def test_other_apps_models_come_with_their_projectors(library, user):
    put(user / f".lmstudio/models/{REPO}/Eye-Q4_0.gguf", MODEL)
    put(user / f".lmstudio/models/{REPO}/mmproj-F16.gguf", PROJECTOR)
    snapshot = user / ".cache/huggingface/hub/models--acme--Big/snapshots/1"
    put(snapshot / "Q8_0/Big-Q8_0.gguf", MODEL)
    put(snapshot / "mmproj-BF16.gguf", PROJECTOR)
    layers = []
    for kind, content in (("model", MODEL), ("projector", PROJECTOR)):
        digest = hashlib.sha256(content).hexdigest()
        blob = put(user / f".ollama/models/blobs/sha256-{digest}", content)
        media_type = f"application/vnd.ollama.image.{kind}"
        layers.append({"mediaType": media_type, "digest": f"sha256:{digest}"})
    manifest = user / ".ollama/models/manifests/registry.ollama.ai/library/llava/latest"
    put(manifest, json.dumps({"layers": layers}))
    expected = {"Eye-Q4_0": "mmproj-F16.gguf", "Big-Q8_0": "mmproj-BF16.gguf", "llava": blob.name}
    assert await pairs(library) == expected


@pytest.fixture
def repository(hub):
    projectors = {f"mmproj-{kind}.gguf": PROJECTOR for kind in ("BF16", "F16", "F32")}
    hub.repos[REPO] = {"Eye-Q4_0.gguf": MODEL} | projectors


@pytest.mark.parametrize("at_once", [True, False])
async def test_a_projector_comes_with_a_download_or_later_and_goes_with_it(
    launch, hub, home, repository, at_once
):
    library, downloads = launch()
    if not at_once:
        assert not (await downloads.pull(REPO, ())).sees_images
    model = await downloads.pull(REPO, None if at_once else ("mmproj",))
    assert await pairs(library) == {model.name: "mmproj-Eye-Q4_0.gguf"}
    assert library.models.value == (model,)
    await library.remove(model.name)
    assert not list((home / "models").rglob("*.gguf"))


async def test_another_apps_model_gets_a_projector_in_our_folder(launch, user, home, repository):
    theirs = put(user / f".lmstudio/models/{REPO}/Eye-Q4_0.gguf", MODEL)
    model = await launch()[1].pull(REPO, ("mmproj",))
    assert (model.path, list(theirs.parent.iterdir())) == (theirs, [theirs])
    assert list((home / "models").rglob("*.gguf")) == [model.projector]
    assert await pairs(launch()[0]) == {model.name: "mmproj-F16.gguf"}


async def test_a_projector_for_another_model_is_left_out_with_a_note(launch, hub):
    hub.repos[REPO] = {"Eye-Q4_0.gguf": MODEL, "mmproj-F16.gguf": projector_bytes(width=96)}
    downloads = launch()[1]
    assert not (await downloads.pull(REPO)).sees_images
    assert "mmproj-F16.gguf was left out" in downloads.all.value[0].note
