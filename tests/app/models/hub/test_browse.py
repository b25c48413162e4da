import pytest

from inglenook.models.hub import browse
from inglenook.models.hub.specs import Spec
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import Device
from tests.support.model_files import gguf_bytes, safetensors_repository
from tests.support.tiny_models import tiny_model

GB = 10**9
CATALOGUE_SIZES = {
    "ggml-org/Qwen3.5-0.8B-GGUF": 0.6,
    "ggml-org/gemma-4-E2B-it-GGUF": 3,
    "ggml-org/gemma-4-E4B-it-GGUF": 5,
    "unsloth/Qwen3-8B-GGUF": 5,
    "ggml-org/gpt-oss-20b-GGUF": 12,
    "unsloth/Qwen3.6-27B-GGUF": 17,
}


def machine(memory, gpu=0):
    cpu = Device("CPU", "A processor", "cpu", int(memory), int(memory))
    return [cpu, Device("CUDA0", "A card", "gpu", int(gpu), int(gpu))] if gpu else [cpu]


@pytest.fixture
def catalogued(hub):
    """Two of the catalogue's repositories are gone."""
    for entry in browse.catalogue():
        if size := CATALOGUE_SIZES.get(entry.repo):
            name = f"model-{entry.quantisation}.gguf"
            hub.repos[entry.repo] = {name: b"", "a-Q4_K.gguf": b"", f"dspark-{name}": b""}
            hub.listed_sizes[entry.repo, name] = int(size * GB)


async def test_search_text_reaches_the_hub_as_text(hub):
    hub.repos = {"acme/Small-GGUF": {}, "acme/Large-GGUF": {}}
    assert [hit.id for hit in await browse.search("small")] == ["acme/Small-GGUF"]
    assert await browse.search("small&limit=1#") == []


@pytest.mark.parametrize("ignores_range", [False, True])
async def test_each_quantisation_has_its_size_and_fit_from_one_header(hub, tmp_path, ignores_range):
    content = tiny_model(tmp_path / "tiny.gguf").read_bytes()
    sizes = {"Q3_K_M": 4 * GB, "Q4_K_M": 5 * GB, "Q8_0": 9 * GB, "BF16": 30 * GB}
    hub.repos["a/b"] = {f"b-{name}.gguf": content for name in sizes} | {"mmproj-F16.gguf": b""}
    hub.listed_sizes = {("a/b", f"b-{name}.gguf"): size for name, size in sizes.items()}
    hub.listed_sizes["a/b", "b-Q4_K_M.gguf"] = sizes["Q4_K_M"] = len(content)
    hub.ignores_range = ignores_range
    found = await browse.choices(Spec("a/b"), machine(16 * GB, gpu=8 * GB), exact=True)
    assert {c.offer.quantisation: (c.offer.size, c.fit.verdict) for c in found} == {
        "Q3_K_M": (4 * GB, "gpu"),
        "Q4_K_M": (len(content), "gpu"),
        "Q8_0": (9 * GB, "partly"),
        "BF16": (30 * GB, "too_big"),
    }
    assert {choice.fit.context for choice in found} == {4096}
    assert len([path for path, *_ in hub.requests if path.startswith("/cdn/")]) == 1
    assert hub.downloads() == []


@pytest.mark.parametrize(("gpu", "best"), [(8, "Q4_K_M"), (6, "Q3_K_M"), (3, "Q4_K_M")])
async def test_a_slightly_smaller_one_is_recommended_if_only_it_fits_the_gpu(hub, gpu, best):
    sizes = {"IQ1_S": 2, "Q3_K_M": 4, "Q4_K_M": 5, "Q8_0": 9}
    hub.repos["a/b"] = {f"b-{name}.gguf": b"" for name in sizes}
    hub.listed_sizes = {("a/b", f"b-{name}.gguf"): size * GB for name, size in sizes.items()}
    found = await browse.choices(Spec("a/b"), machine(16 * GB, gpu * GB), exact=False)
    assert [str(choice.spec) for choice in found if choice.recommended] == [f"a/b:{best}"]


async def test_two_models_with_one_quantisation_can_each_be_pulled(hub, launch):
    hub.repos["a/b"] = {"x-Q8_0.gguf": gguf_bytes(), "y-Q8_0.gguf": gguf_bytes(values=96)}
    found = await browse.choices(Spec("a/b"), machine(GB), exact=False)
    _, downloads = launch()
    assert [(await downloads.pull(choice.spec)).name for choice in found] == ["x-Q8_0", "y-Q8_0"]


async def test_safetensors_are_offered_as_conversions(hub):
    hub.repos["a/b"] = safetensors_repository()
    found = await browse.choices(Spec("a/b"), machine(GB), exact=True)
    assert [(c.offer.quantisation, c.offer.converted) for c in found if c.recommended] == [
        ("Q8_0", True)
    ]


@pytest.mark.parametrize(
    ("devices", "titles"),
    [
        (machine(2 * GB), ["Qwen3.5 0.8B"]),
        (machine(32 * GB), ["Gemma 4 E4B", "gpt-oss 20B", "Gemma 4 E2B"]),
        (machine(16 * GB, gpu=8 * GB), ["Qwen3 8B", "gpt-oss 20B", "Gemma 4 E4B"]),
        (machine(32 * GB, gpu=24 * GB), ["Qwen3.6 27B", "gpt-oss 20B", "Qwen3 8B"]),
    ],
)
async def test_suggestions_suit_the_machine_and_pass_over_what_is_gone(catalogued, devices, titles):
    assert [one.entry.title for one in await browse.suggestions(devices)] == titles


async def test_a_suggestion_is_its_pinned_quantisation(catalogued):
    found = await browse.suggestions(machine(32 * GB))
    assert [one.choice.offer.files[0].path for one in found] == [
        "model-Q4_0.gguf",
        "model-MXFP4.gguf",
        "model-Q4_0.gguf",
    ]


async def test_with_nothing_to_suggest_the_reason_is_given(catalogued, hub):
    with pytest.raises(browse.NothingToSuggestError, match=r"Qwen3.5 0.8B, needs about .* free"):
        await browse.suggestions(machine(GB / 2))
    hub.repos = {repo: files for repo, files in hub.repos.items() if "Qwen3-8B" in repo}
    with pytest.raises(browse.NothingToSuggestError, match="would be slow"):
        await browse.suggestions(machine(32 * GB))
    hub.repos = {}
    with pytest.raises(browse.NothingToSuggestError, match="moved or now need a token"):
        await browse.suggestions(machine(32 * GB))


async def test_search_asks_which_repositories_are_gated(hub):
    hub.repos, hub.gated = {"a/open": {}, "a/shut": {}}, {"a/shut"}
    hits = await browse.search("a/")
    assert [(hit.gated, hit.downloads) for hit in hits] == [(False, 1234), ("manual", 1234)]


async def test_suggestions_say_when_there_is_no_network(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(InglenookError, match="Check the network"):
        await browse.suggestions(machine(8 * GB))
