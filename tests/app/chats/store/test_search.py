import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.chats.store import chat_rows, message_rows
from inglenook.chats.store import search as search_module
from inglenook.chats.store.archive import save_archive
from inglenook.chats.store.search import SearchScope, search, search_chats
from inglenook_engine.errors import InglenookError
from tests.support.sample_chats import archive, database, message, thread


@pytest.fixture
def db():
    with database() as db:
        db.execute("PRAGMA synchronous = OFF")
        yield db


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.matches]


@pytest.mark.parametrize(
    ("query", "text", "expected", "decoy"),
    [
        ("C++", "I write c++17 daily", ["c++"], "I write C and C# and ObjC++"),
        ("c#", "I write C# daily", ["C#"], "I write C++"),
        ("std::vector", "use std::vector<int>", ["std::vector"], "a std vector"),
        ('"hello"', 'she said "Hello" twice', ["Hello"], "she said nothing"),
        ('"', "a “curly” quote", ["“", "”"], "no quote"),
        ("don't", "I don’t know", ["don’t"], "don t"),
        ("cafe creme", "un Café crème", ["Café", "crème"], "un café noir"),
        ("café", "a cafe", ["cafe"], "a calf"),
        ("resume", "my re\u0301sume\u0301 here", ["re\u0301sume\u0301"], "presume"),
        ("strasse", "die Straße dort", ["Straße"], "der Weg"),
        ("lodz", "😀 w Łódź", ["Łódź"], "w Lublinie"),
        ("ПРИВЕТ", "ну привет", ["привет"], "пока"),
        ("كتب", "هو كَتَبَ هنا", ["كَتَبَ"], "قرأ"),
        ("北京", "我明天去北京开会", ["北京"], "京北大学"),
        ("東京", "明日は東京に行きます", ["東京"], "東の京都"),
        ("ガス", "このｶﾞｽは", ["ｶﾞｽ"], "カス"),
        ("python", "我用Python写", ["Python"], "我用Java写"),
        ("학교", "나는 학교에 간다", ["학교"], "나는 집에 간다"),
        ("हिन्दी", "मैं हिन्दी बोलता", ["हिन्दी"], "मैं बोलता"),
        ("🔥", "so 🔥 hot", ["🔥"], "so hot"),
        ("bak", "baking bread", ["bak"], "a kebak"),
        ("go", "we go on, good", ["go"], "good"),
        ("case", "in snake_case", ["case"], "staircase"),
        ("cats OR dogs", "cats or dogs", ["cats", "or", "dogs"], "only cats"),
        ("NEAR(a", "call near(a, b)", ["near(a"], "near a"),
        ("-rf", "rm -rf", ["-rf"], "rf"),
        ("100%", "it is 100% so", ["100%"], "it is 1000"),
        ("terms:x*", "see terms:x* there", ["terms:x*"], "xylophone"),
    ],
)
def test_search_finds_text_as_people_type_it(db, query, text, expected, decoy):
    save_archive(db, archive(thread(text, decoy)))
    [hit] = search(db, query, 10)
    assert (hit.message, hit.snippet, marked(hit)) == ("m0", text, expected)


def test_search_covers_titles_hidden_branches_and_reasoning_but_not_the_trash(db):
    messages = [
        *thread("question", "a hidden otter"),
        message("thought", "m0", "an answer", "assistant", reasoning="is it an otter?"),
    ]
    save_archive(db, archive(messages, title="Otters"))
    save_archive(db, archive(thread("otter"), "binned", title="otter", trashed=5.0))
    assert [(hit.chat, hit.message, hit.snippet) for hit in search(db, "otter", 10)] == [
        ("chat", None, "Otters"),
        ("chat", "thought", "is it an otter?"),
        ("chat", "m1", "a hidden otter"),
    ]


def test_changed_text_is_found_in_place_of_the_old(db):
    save_archive(db, archive(thread("heron"), title="badger"))
    chat_rows.save_chat(db, archive(thread("x"), title="stoat").chat)
    message_rows.save_messages(db, "chat", thread("egret"))
    found = {word: len(search(db, word, 10)) for word in ("heron", "badger", "stoat", "egret")}
    assert found == {"heron": 0, "badger": 0, "stoat": 1, "egret": 1}


@pytest.mark.parametrize("filler", ["plain words\n", "Straße ﬁn e\u0301 ", "漢字"])
def test_a_snippet_is_one_short_line_round_a_match_deep_in_a_message(db, filler):
    save_archive(db, archive(thread(f"{filler * 5000} the Needle here {filler * 5000}")))
    [hit] = search(db, "needle", 10)
    assert marked(hit) == ["Needle"]
    assert hit.snippet[0] == hit.snippet[-1] == "…"
    assert len(hit.snippet) < 200
    assert "\n" not in hit.snippet


def test_chats_come_newest_first_whatever_the_order_they_were_stored_in(db):
    for name, updated in [("new", 9.0), ("old", 1.0), ("middle", 5.0)]:
        save_archive(db, archive(thread("wren", "no", "wren"), name, updated=updated))
    assert [(hit.chat, hit.message) for hit in search(db, "wren", 2)] == [
        ("new", "m2"),
        ("new", "m0"),
        ("middle", "m2"),
        ("middle", "m0"),
    ]


@pytest.mark.parametrize("few", [0, 5000], ids=["a common word", "a rare word"])
def test_pages_reach_every_chat_once(db, monkeypatch, few):
    monkeypatch.setattr(search_module, "_FEW", few)
    for n in reversed(range(60)):  # Four chats share each time, also across a page's end.
        texts = ["wren"] * 3 if n % 2 else ["lark"]
        save_archive(db, archive(thread(*texts), f"c{n:02}", updated=float(n // 4)))
    found = search_chats(db, "wren", SearchScope(chats=7))
    while page := search_chats(
        db, "wren", SearchScope(chats=7, after=(found[-1].updated, found[-1].chat))
    ):
        found += page
    assert [each.chat for each in found] == [f"c{n:02}" for n in range(59, 0, -2)]
    assert {(len(each.hits), each.more) for each in found} == {(1, 2)}
    [whole] = search_chats(db, "wren", SearchScope(only="c31", messages=None))
    assert [hit.message for hit in whole.hits] == ["m2", "m1", "m0"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Birds\n\n- a **wren** is `small`\n- *quick*", "Birds · a wren is small · quick"),
        ("| bird | size |\n|---|---|\n| wren | 9 |", "bird · size · wren · 9"),
        ("> see [the wren](https://example.org/a)", "see the wren"),
        ("```python\nwren = a ** b * c * d\n```", "wren = a ** b * c * d"),
        (f"```\n{'x' * 99}\n\n# {'y' * 50} *wren* here\n```\n**So**", "…*wren* here · So"),
        ("[a bird](https://example.org/wren)", "[a bird](https://example.org/wren)"),
    ],
)
def test_a_snippet_has_no_markup_unless_the_match_is_in_it(db, text, expected):
    save_archive(db, archive(thread("?", text)))
    [hit] = search(db, "wren", 10)
    assert (hit.snippet, marked(hit)) == (expected, ["wren"])


@given(st.text(st.characters() | st.sampled_from("\"'*^:(){}+-\0\ud800 "), max_size=20))
def test_no_search_text_is_query_syntax(db, query):
    assert search(db, query, 10) == []


@given(st.lists(st.text(st.characters(categories="LNPS"), min_size=1, max_size=8), min_size=1))
def test_any_message_is_found_by_any_of_its_words(db, words):
    chat_rows.delete_chat(db, "chat")
    save_archive(db, archive(thread(" ".join(["start", *words]))))
    assert [hit.message for hit in search(db, f"start {words[-1]}", 10)] == ["m0"]


def test_an_overlong_search_is_refused(db):
    with pytest.raises(InglenookError, match="limit of 1,000 characters"):
        search(db, "word " * 300, 10)
