"""Passages, and finding them."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.documents import index
from inglenook.documents.formats import from_text, read_file
from inglenook.documents.passages import quoted, spans
from inglenook.documents.search import PassageSearch
from inglenook.models import loaded
from inglenook.models.engine_host import EngineHost
from inglenook.services import open_services
from inglenook_engine.connector import Connector
from inglenook_engine.errors import InglenookError
from tests.support.document_files import long_lease
from tests.support.tiny_models import tiny_model
from tests.support.waiting import until


@pytest.fixture
def lease(tmp_path):
    return read_file(long_lease(tmp_path / "lease.pdf"), "lease.pdf", lambda _: None)


@pytest.fixture
async def services():
    async with open_services(EngineHost()) as services:
        services.settings.change(helper_process=False)
        yield services


@pytest.fixture
async def search(services):
    search = PassageSearch(services.folders, services.models)
    yield search
    await search.index.close()


@given(st.text("ab .\n\f語😀", max_size=300), st.integers(4, 40))
def test_passages_hold_all_of_the_text_once_and_stay_on_their_page(text, size):
    pieces = [text[start:end] for start, end in spans(text, size)]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(0 < len(piece.encode()) <= size and "\f" not in piece for piece in pieces)


async def test_keywords_find_the_page_in_any_form_of_the_word(search, lease):
    found = await search.find("Is a DOG allowed?", [lease], 5)
    assert [source.page for source in found.sources] == [31]
    assert (found.way, found.passages) == ("keywords", {lease.attachment.document: 40})


@pytest.mark.parametrize("question", ['"rent', "rent AND (", "NEAR(rent *) ^-", "terms:rent\0"])
async def test_a_question_is_not_query_syntax(search, lease, question):
    assert (await search.find(question, [lease], 5)).sources[0].page == 3


async def test_a_script_without_spaces_is_searched(search):
    text = "今日は天気が良いです。\n" * 200 + "\n家賃は毎月九万円です。"
    [best, *_] = (await search.find("家賃はいくら？", [from_text(text, "a", True)], 5)).sources
    assert "九万円" in text[best.start : best.end]


async def test_only_the_given_files_are_searched_and_no_match_gives_their_start(search, lease):
    await search.find("rent", [lease], 5)
    [source] = (await search.find("rent", [from_text("Other words", "b", True)], 5)).sources
    assert (source.name, source.start) == ("b", 0)


async def test_files_of_other_chats_do_not_change_the_order(search):
    def file(*passages):
        return from_text("".join(f"{each}{' reed' * 130}\n\n" for each in passages), "a", False)

    document = file("heron heron", "otter weir", "heron weir", *["pond bank"] * 9)
    alone = (await search.find("heron or otter", [document], 3)).sources
    await search.find("otter", [file(*["otter sea"] * 50)], 1)
    assert (await search.find("heron or otter", [document], 3)).sources == alone
    assert document.text[alone[0].start :].startswith("otter")


async def test_rows_of_a_table_are_quoted_under_their_heading_with_their_line(search):
    text = "city,people\n" + "".join(f"town{number},{number}\n" for number in range(2, 900))
    [source] = (await search.find("town700", [from_text(text, "a.CSV", True)], 5)).sources
    assert quoted(source, text).startswith(f"city,people\ntown{source.line},")


async def test_meaning_finds_other_words_and_a_file_is_indexed_once(
    services, search, lease, real_embedder, monkeypatch
):
    await services.library.add(real_embedder)
    found = await search.find("Can I bring my puppy?", [lease], 5)
    assert (found.way, found.sources[0].page) == ("meaning", 31)
    embedded, embed = [], Connector.embed
    monkeypatch.setattr(Connector, "embed", lambda c, t: embedded.extend(t) or embed(c, t))
    monkeypatch.setattr(index.ranking, "words", lambda text: embedded.append(text) or [])
    later = PassageSearch(services.folders, services.models)
    assert (await later.find("How do I move out?", [lease], 5)).sources[0].page == 12
    await later.index.close()
    assert set(embedded) == {"How do I move out?"}


async def test_keywords_serve_when_the_embedding_model_fails(services, search, lease, tmp_path):
    await services.library.add(tiny_model(tmp_path / "a.gguf", metadata={"llama.pooling_type": 1}))
    (tmp_path / "a.gguf").write_bytes(b"gone")
    found = await search.find("rent", [lease], 5)
    assert (found.way, found.sources[0].page) == ("keywords", 3)
    assert found.warning.startswith("Only keywords were used.")


async def test_a_reply_gets_its_vectors_though_memory_is_short_and_another_load_waits(
    services, search, lease, tmp_path, monkeypatch
):
    for name, metadata in {"a": {}, "b": {}, "vectors": {"llama.pooling_type": 1}}.items():
        await services.library.add(tiny_model(tmp_path / f"{name}.gguf", metadata=metadata))
    asked = asyncio.Event()
    monkeypatch.setattr(loaded, "fits_beside", lambda *_: asked.set())

    async def use_the_other():
        async with services.models.use("b"):
            pass

    async with services.models.use("a"), asyncio.timeout(30):
        waiting = asyncio.ensure_future(use_the_other())
        await until(asked.is_set)
        found = await search.find("rent", [from_text("The rent.", "a", True)], 5)
        assert (found.way, waiting.done()) == ("meaning", False)
    await waiting


async def test_an_entry_that_expires_leaves_no_words_behind(services, search, monkeypatch):
    await search.find("", [from_text("The quokka sleeps.", "a", True)], 5)
    path = services.folders.cache / "documents-1.sqlite"
    assert b"quokka" in path.read_bytes()
    monkeypatch.setattr(index, "UNUSED_DAYS", -1)
    later = index.PassageIndex(services.folders.cache)
    await later.keep_only([])
    await later.close()
    assert b"quokka" not in path.read_bytes()


async def test_a_text_erased_while_it_is_indexed_does_not_spill_into_the_next(search, monkeypatch):
    monkeypatch.setattr(index, "_STEP", 1)
    long, short = from_text("quokka " * 9000, "a", True), from_text("Other words", "b", True)
    begun = asyncio.Event()
    indexing = asyncio.ensure_future(search.index.passages(long, lambda _: begun.set()))
    await begun.wait()
    await search.index._run(
        lambda db: (
            index._erase(db, [(long.attachment.document,)]),
            index._enter(db, short.attachment.document),
        )
    )
    with pytest.raises(InglenookError, match="cleared"):
        await indexing
    assert [(s.start, s.end) for s in (await search.find("quokka", [short], 5)).sources] == [
        (0, 11)
    ]


async def test_a_damaged_index_is_made_again(services, search, lease):
    (services.folders.cache / "documents-1.sqlite").write_bytes(b"not a database" * 100)
    assert (await search.find("rent", [lease], 5)).sources[0].page == 3
