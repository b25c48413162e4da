"""Only a file that can chat is downloaded as a model, and its MTP file comes and goes with it."""

import pytest

from inglenook.models.hub import browse
from inglenook.models.hub.specs import Spec
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import Device
from tests.support.model_files import gguf_bytes, put
from tests.support.waiting import until

REPO = "acme/Small-GGUF"
MODEL = gguf_bytes(tensors=["blk.0.attn_norm.weight"], values=50_000)
MTP = gguf_bytes(tensors=["blk.1.nextn.eh_proj.weight"])


@pytest.fixture(autouse=True)
def repository(hub):
    hub.repos[REPO] = {
        "Small-Q4_K_M.gguf": MODEL,
        "Small-Q8_0.gguf": MODEL,
        "mtp-Small-Q4_0.gguf": MTP,
        "dspark-Small-Q4_K_M.gguf": gguf_bytes("dflash"),
    }


def files_in(home):
    return sorted(path.name for path in (home / "models").rglob("*.gguf"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (MTP, "a draft model"),
        (gguf_bytes("dflash"), "a draft model"),
        (gguf_bytes("clip"), "a projector"),
        (gguf_bytes(keys={"general.type": "adapter"}), "an adapter"),
        (gguf_bytes("kokoro"), "not a language model"),
    ],
    ids=range(5),
)
async def test_a_file_that_cannot_chat_is_refused_by_its_header(launch, hub, content, words):
    hub.repos[REPO] = {"Small-Q4_K_M.gguf": content}
    with pytest.raises(InglenookError, match=f"cannot chat: it is {words}"):
        await launch()[1].pull(REPO)
    assert hub.downloads() == []


async def test_a_draft_under_a_models_name_gives_way_to_the_model(launch, hub):
    hub.repos[REPO] = {"Small-MTP-Q4_K_M.gguf": MTP, "Small-Q8_0.gguf": MODEL}
    found = await browse.choices(Spec(REPO), [Device("CPU", "", "cpu", 2**34, 2**34)], exact=True)
    assert [choice.offer.quantisation for choice in found] == ["Q8_0"]
    assert (await launch()[1].pull(REPO)).name == "Small-Q8_0"


async def test_a_whole_model_with_mtp_in_its_name_can_be_pulled(launch, hub):
    hub.repos[REPO] = {"small-mtp-Q4_K_M.gguf": MODEL}
    assert (await launch()[1].pull(REPO)).can_chat


async def test_each_model_has_its_own_mtp_file_which_is_unlisted_and_goes_with_it(launch, home):
    library, downloads = launch()
    four, eight = await downloads.pull(REPO), await downloads.pull(f"{REPO}:Q8_0")
    assert four.path.with_name("mtp-Small-Q4_K_M.gguf").read_bytes() == MTP
    await library.hide(four)
    assert library.models.value == (eight,)
    await library.restore(four)
    await library.remove(four.name)
    assert files_in(home) == ["Small-Q8_0.gguf", "mtp-Small-Q8_0.gguf"]
    await library.remove(eight.name)
    assert not (home / "models/acme").exists()


async def test_an_mtp_file_can_be_declined_and_added_later(launch, hub, home):
    _, downloads = launch()
    await downloads.pull(REPO, ())
    await launch()[1].pull(REPO)
    assert files_in(home) == ["Small-Q4_K_M.gguf"]
    await downloads.pull(REPO, ("mtp",))
    assert files_in(home) == ["Small-Q4_K_M.gguf", "mtp-Small-Q4_K_M.gguf"]
    assert len(hub.downloads()) == 2


async def test_declining_the_mtp_file_outlasts_a_restart(launch, hub, home):
    hub.faults = ["stall"]
    _, downloads = launch()
    key = downloads.start(REPO, ())
    await until(lambda: downloads.get(key).done)
    await downloads.close()
    _, downloads = launch()
    await downloads.restore()
    await downloads.pull(REPO)
    assert files_in(home) == ["Small-Q4_K_M.gguf"]


@pytest.mark.parametrize("content", [gguf_bytes(), b"not a model"], ids=["chat", "damaged"])
async def test_a_wrong_mtp_file_is_left_out_with_a_note(launch, hub, home, content):
    hub.repos[REPO]["mtp-Small-Q4_0.gguf"] = content
    _, downloads = launch()
    await downloads.pull(REPO)
    assert files_in(home) == ["Small-Q4_K_M.gguf"]
    assert "mtp-Small-Q4_0.gguf was left out" in downloads.all.value[0].note


async def test_the_users_own_mtp_file_is_neither_replaced_nor_deleted_nor_a_chat_model(
    launch, home
):
    content = gguf_bytes(tensors=["blk.1.nextn.eh_proj.weight"], values=96)
    own = put(home / "models" / REPO / "mtp-Small-Q4_K_M.gguf", content)
    library, downloads = launch()
    await library.remove((await downloads.pull(REPO)).name)
    assert own.read_bytes() == content
    assert [model.can_chat for model in library.models.value] == [False]
