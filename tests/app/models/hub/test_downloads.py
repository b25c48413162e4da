import asyncio
import os
import shutil
import time
from types import SimpleNamespace

import psutil
import pytest

from inglenook import keys
from inglenook.models import file_scan
from inglenook.models.hub import converting
from inglenook.models.hub.client import TOKEN as TOKEN_NAME
from inglenook_engine.errors import InglenookError
from tests.support.hub_standin import TOKEN
from tests.support.model_files import gguf_bytes, put, safetensors_repository
from tests.support.waiting import until

REPO = "acme/Small-GGUF"
FOUR, EIGHT = gguf_bytes(values=50_000), gguf_bytes(values=100_000)
HALF = len(FOUR) // 2


@pytest.fixture
def app(launch, hub):
    hub.repos[REPO] = {
        "README.md": b"Hello",
        "mmproj-Small-Q4_K_M.gguf": gguf_bytes("clip"),
        "Small-Q8_0.gguf": EIGHT,
        ".gitattributes": b"",
        "Small-Q4_K_M.gguf": FOUR,
    }
    return launch()


@pytest.fixture
def library(app):
    return app[0]


@pytest.fixture
def downloads(app):
    return app[1]


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


async def stalled(hub, downloads):
    hub.faults = ["stall"]
    key = downloads.start(REPO)
    await until(lambda: downloads.get(key).done == HALF)
    return key


@pytest.mark.both_loops
async def test_a_pull_takes_four_bits_from_the_last_page_of_a_listing(downloads, launch, hub):
    model = await downloads.pull(REPO)
    assert (model.name, model.ours, model.path.read_bytes()) == ("Small-Q4_K_M", True, FOUR)
    hub.requests.clear()
    library, again = launch()
    assert await library.find(REPO) == await again.pull(f"{REPO}:q4_k_m") == model
    assert hub.requests == []


@pytest.mark.parametrize(
    "spec", [f"{REPO}:q8_0", f" https://huggingface.co/{REPO}/blob/main/Small-Q8_0.gguf?x=1\n"]
)
async def test_a_quantisation_or_a_link_chooses_the_file(downloads, spec):
    assert (await downloads.pull(spec)).path.read_bytes() == EIGHT


async def test_every_part_of_a_split_model_is_fetched(downloads, hub):
    hub.repos[REPO] = {"Q6_K/big-00002-of-00002.gguf": EIGHT, "Q6_K/big-00001-of-00002.gguf": FOUR}
    model = await downloads.pull(f"{REPO}:Q6_K")
    assert (model.can_chat, model.quantisation, model.size) == (True, "Q6_K", len(FOUR + EIGHT))


@pytest.mark.parametrize(
    ("files", "quantisation", "message"),
    [
        ({"a-Q8_0.gguf": FOUR}, ":Q2_K", "has no Q2_K. It has Q8_0"),
        ({"a-00001-of-00002.gguf": FOUR}, "", "lacks a-00002-of-00002.gguf"),
        ({"a.gguf": gguf_bytes("zebra")}, "", "unknown architecture 'zebra'"),
        ({"pytorch_model.bin": b"1"}, "", "neither GGUF nor safetensors"),
        (safetensors_repository("GPT2LMHeadModel"), "", f"{REPO}.*GPT2LMHeadModel"),
        (safetensors_repository(), ":Q9_Z", "cannot be converted to Q9_Z"),
    ],
    ids=range(6),
)
async def test_what_cannot_work_is_refused_before_the_weights_download(
    downloads, hub, home, files, quantisation, message
):
    hub.repos[REPO] = files
    with pytest.raises(InglenookError, match=message):
        await downloads.pull(REPO + quantisation)
    assert (hub.downloads(), files_in(home / "models")) == ([], [])


async def test_safetensors_are_converted_and_then_removed(downloads, hub, home):
    hub.repos["acme/Raw"] = safetensors_repository()
    model = await downloads.pull("acme/Raw")
    assert (model.name, model.context, model.can_chat) == ("Raw-Q8_0", 512, True)
    assert files_in(home / "models") == ["Raw-Q8_0.gguf", "Raw-Q8_0.gguf.inglenook"]
    whole = model.path.read_bytes()
    model.path.write_bytes(whole[:-500])
    assert (await downloads.pull("acme/Raw")).path.read_bytes() == whole


async def test_a_link_that_keeps_dropping_is_resumed_from_where_it_broke(downloads, hub):
    hub.faults = ["cut", 503, 429, "cut", "page", "cut", "cut", "cut"]
    assert (await downloads.pull(REPO)).path.read_bytes() == FOUR
    assert hub.downloads()[:4] == [None, *[f"bytes={HALF}-"] * 3]
    assert None not in hub.downloads()[1:]


async def test_a_server_that_ignores_range_still_gives_the_right_file(downloads, hub):
    hub.ignores_range, hub.faults = True, ["cut"]
    assert (await downloads.pull(REPO)).path.read_bytes() == FOUR
    assert len(hub.downloads()) == 2


async def test_a_download_that_gets_nowhere_gives_up(downloads, hub):
    hub.ignores_range, hub.faults = True, ["cut"] * 20
    with pytest.raises(InglenookError, match="Check the network"):
        await downloads.pull(REPO)
    assert hub.faults


async def test_wrong_bytes_never_reach_the_library(downloads, library, hub):
    hub.faults = ["wrong"] * 3
    with pytest.raises(InglenookError, match=r"Small-Q4_K_M\.gguf arrived damaged"):
        await downloads.pull(REPO)
    assert await library.default() is None
    assert (await downloads.pull(REPO)).path.read_bytes() == FOUR


@pytest.mark.both_loops
async def test_pause_stops_a_stalled_read_and_resume_goes_on(downloads, hub):
    key = await stalled(hub, downloads)
    download = downloads.get(key)
    assert download.seconds_left == pytest.approx((len(FOUR) - HALF) / download.speed)
    downloads.pause(key)
    assert downloads.get(key).phase == "paused"
    assert (await downloads.pull(REPO)).path.read_bytes() == FOUR
    assert hub.downloads() == [None, f"bytes={HALF}-"]


async def test_a_download_outlives_the_app_and_waits_to_be_resumed(downloads, launch, hub):
    await stalled(hub, downloads)
    await downloads.close()
    hub.requests.clear()
    library, later = launch()
    await later.restore()
    (left,) = later.all.value
    assert (left.phase, left.done, left.total, hub.requests) == ("paused", HALF, len(FOUR), [])
    assert await library.default() is None
    later.resume(left.id)
    await until(lambda: later.get(left.id).model)
    assert hub.downloads() == [f"bytes={HALF}-"]
    await (last := launch()[1]).restore()
    assert last.all.value == ()


async def test_a_file_that_changed_on_the_hub_starts_afresh(downloads, hub, home):
    downloads.pause(await stalled(hub, downloads))
    hub.repos[REPO]["Small-Q4_K_M.gguf"] = EIGHT
    assert (await downloads.pull(REPO)).path.read_bytes() == EIGHT
    assert (hub.downloads(), files_in(home / "models/.unfinished")) == ([None, None], [])


async def test_cancel_leaves_nothing_behind(downloads, launch, hub, home):
    downloads.cancel(await stalled(hub, downloads))
    await downloads.close()
    await (later := launch()[1]).restore()
    assert (downloads.all.value, later.all.value, files_in(home / "models")) == ((), (), [])


async def test_two_processes_that_want_one_model_fetch_it_once(downloads, launch, hub):
    await stalled(hub, downloads)
    _, other = launch()
    second = asyncio.ensure_future(other.pull(REPO))
    await until(lambda: [download.phase for download in other.all.value] == ["waiting"])
    hub.released.set()
    assert (await second).path.read_bytes() == FOUR
    assert hub.downloads() == [None]


async def test_too_little_room_is_found_before_downloading(downloads, hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=150_000))
    with pytest.raises(InglenookError, match="has 150 kB free"):
        await downloads.pull(REPO)
    assert hub.downloads() == []


async def test_a_gated_repository_explains_itself_and_takes_a_token(downloads, hub):
    hub.gated.add(REPO)
    with pytest.raises(InglenookError, match=f"gated. Accept its terms at {hub.url}/{REPO}"):
        await downloads.pull(REPO)
    assert downloads.all.value[0].needs_token
    keys.keep(TOKEN_NAME, f" {TOKEN}\n")
    assert (await downloads.pull(REPO)).path.read_bytes() == FOUR


async def test_a_token_may_come_from_the_environment(downloads, hub, monkeypatch):
    hub.gated.add(REPO)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert (await downloads.pull(REPO)).can_chat
    with pytest.raises(InglenookError, match="has no acme/absent"):
        await downloads.pull("acme/absent")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (401, "does not exist or is private"),
        (404, f"has no {REPO}"),
        ((429, 290), "too many requests.*Try again in 5 min"),
        (500, "HTTP 500"),
        ("page", "sign-in page"),
    ],
)
async def test_each_refusal_says_what_to_do(downloads, hub, fault, message):
    hub.listing_faults = [fault] * 3
    with pytest.raises(InglenookError, match=message):
        await downloads.pull(REPO)


async def test_no_network_is_said_plainly(downloads, hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(InglenookError, match=f"{REPO}.*cannot be reached.*Check the network"):
        await downloads.pull(REPO)


@pytest.mark.parametrize("name", ["..\\..\\up.gguf", "C:x/<b>?.gguf", ".hidden.gguf", "NUL.gguf"])
async def test_a_file_name_from_outside_never_chooses_a_path(downloads, hub, home, name):
    hub.repos[REPO] = {name: FOUR}
    model = await downloads.pull(REPO)
    assert (model.path.parent, model.ours) == (home / "models" / REPO, True)
    assert not set(model.path.name) & set("\\/:<>?")


async def test_a_file_that_is_not_ours_is_neither_replaced_nor_claimed(downloads, home):
    place = put(home / "models" / REPO / "Small-Q4_K_M.gguf", EIGHT)
    with pytest.raises(InglenookError, match="in the way"):
        await downloads.pull(REPO)
    assert place.read_bytes() == EIGHT
    place.write_bytes(FOUR)
    assert not (await downloads.pull(REPO)).ours


async def test_earlier_downloads_stay_when_the_folder_changes(downloads, library, launch, tmp_path):
    for name, spec in (("first", REPO), ("second", f"{REPO}:Q8_0")):
        (tmp_path / name).mkdir()
        await library.choose_download_folder(tmp_path / name)
        await downloads.pull(spec)
    await (later := launch()[0]).scan()
    places = [(model.path.parents[2].name, model.ours) for model in later.models.value]
    assert places == [("first", True), ("second", True)]
    await later.remove(f"{REPO}:Q4_K_M")
    assert list((tmp_path / "first").glob("[!.]*")) == []


async def test_a_deletion_can_be_undone_until_it_is_finished(downloads, library, monkeypatch):
    model = await downloads.pull(REPO)
    await library.hide(model)
    assert (library.models.value, downloads.all.value) == ((), ())
    await library.restore(model)
    await library.delete(model, if_hidden=True)
    assert library.models.value == (model,)
    await library.hide(model)
    assert await downloads.pull(REPO) == model
    await library.hide(model)
    monkeypatch.setattr(file_scan, "UNDO_SECONDS", -1)
    await library.scan()
    assert not model.path.exists()


async def test_removing_a_repository_never_guesses_which_quantisation(downloads, library):
    four, eight = await downloads.pull(REPO), await downloads.pull(f"{REPO}:Q8_0")
    with pytest.raises(InglenookError, match="Small-Q4_K_M and Small-Q8_0"):
        await library.remove(REPO)
    await library.remove(f"{REPO}:Q8_0")
    assert (four.path.exists(), eight.path.exists()) == (True, False)


def never_ends(work, out, quantisation, write, name):
    put(out, str(os.getpid()))
    write(0.5)
    time.sleep(60)


@pytest.mark.parametrize("end", ["pause", "quit", "crash"])
async def test_a_conversion_can_end_at_any_moment_and_go_on_later(
    downloads, hub, home, monkeypatch, end
):
    hub.repos["acme/Raw"] = safetensors_repository()
    with monkeypatch.context() as patch:
        patch.setattr(converting, "convert", never_ends)
        key = downloads.start("acme/Raw:Q4_0")
        await until(lambda: (now := downloads.get(key)).phase == "converting" and now.done)
    [draft] = home.glob("models/.unfinished/*/converting/*")
    helper = psutil.Process(int(draft.read_text()))
    if end == "crash":
        helper.kill()
        await until(lambda: downloads.get(key).error)
        assert "conversion of acme/Raw crashed" in downloads.get(key).error
    elif end == "pause":
        downloads.pause(key)
    else:
        await downloads.close()
    await until(lambda: not helper.is_running() and not draft.exists())
    assert (await downloads.pull("acme/Raw:Q4_0")).can_chat
    assert len(hub.downloads()) == 1


async def test_a_conversion_that_fails_says_why(downloads, hub):
    hub.repos["acme/Raw"] = files = safetensors_repository()
    files["model.safetensors"] = files["model.safetensors"][:-100]
    with pytest.raises(InglenookError, match=r"model\.safetensors") as refusal:
        await downloads.pull("acme/Raw")
    assert "crashed" not in str(refusal.value)
