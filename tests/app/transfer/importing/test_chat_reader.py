import io
import json
import struct
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.transfer.importing import json_stream
from inglenook.transfer.importing.chat_reader import holds_chats
from inglenook.transfer.importing.nearby import nearby_chats
from inglenook_engine.errors import InglenookError
from tests.support import sample_exports
from tests.support.sample_exports import chatgpt, only, read, showing, write, zipped


def titles(chats):
    return [chat.chat.title for chat in chats]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(st.lists(JSON, max_size=4), st.integers(1, 20), st.booleans(), st.booleans())
def test_values_do_not_depend_on_where_the_reads_end(monkeypatch, items, chunk, escaped, wrapped):
    monkeypatch.setattr(json_stream, "CHUNK", chunk)
    whole = {"before": 12345, "conversations": items, "after": []} if wrapped else items
    content = json.dumps(whole, ensure_ascii=escaped).encode()
    assert list(json_stream.JsonValues(io.BytesIO(content), lambda _: None)) == items


def test_a_chat_is_given_before_the_rest_of_the_file_is_read():
    file = io.BytesIO(json.dumps({"conversations": [{"a": "x" * 1000}] * 5000}).encode())
    sizes = []
    assert next(iter(json_stream.JsonValues(file, sizes.append))) == {"a": "x" * 1000}
    assert max(sizes) < 1_000_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(tmp_path, encoding, line_end):
    lines = sample_exports.llama_cpp_lines()
    text = line_end.join(json.dumps(line, ensure_ascii=False) for line in lines)
    (tmp_path / "CHAT.TXT").write_bytes(text.encode(encoding))
    assert only(tmp_path / "CHAT.TXT") == only(
        sample_exports.write_lines(tmp_path / "clean.jsonl", lines)
    )


def test_a_zip_gives_its_shards_and_passes_over_its_other_files(tmp_path):
    inner = zipped(tmp_path / "inner", {"conversations.json": [sample_exports.claude()]})
    members = {
        "export/conversations-001.JSON": {"conversations": [chatgpt("Two", "b")]},
        "export/conversations-000.json": [chatgpt("One", "a")],
        "export/shared_conversations.json": [{"id": "1", "title": "One", "is_anonymous": True}],
        "export/user.json": {"email": "x"},
        "export/file-1.dat": b"\x89PNG",
        "export/more.zip": inner.read_bytes(),
        "__MACOSX/export/._conversations-000.json": b"\0\5\26\7",
        "../../outside.json": [chatgpt("Zero", "c")],
    }
    chats, skips = read(zipped(tmp_path / "no suffix", members))
    assert (titles(chats), skips) == (["Zero", "One", "Two", "Crème brûlée"], [])
    assert {path.name for path in tmp_path.iterdir()} == {"inner", "no suffix"}


def test_bad_chats_are_skipped_with_reasons_and_the_rest_go_on(tmp_path):
    export = [
        7,
        chatgpt("Empty"),
        {"title": "No mapping", "create_time": 1},
        chatgpt("Huge", "é" * 2_000_001),
        chatgpt("Odd", "half \udc00 of it\0", create_time=float("nan"), update_time=10**30),
        chatgpt("Latin", "LATIN"),
        chatgpt("Good", "Hi"),
    ]
    path = tmp_path / "a.json"
    path.write_bytes(json.dumps(export).encode().replace(b"LATIN", b"caf\xe9"))
    chats, skips = read(path)
    assert [showing(chat) for chat in chats] == [["half \ufffd of it\ufffd"], ["Hi"]]
    assert skips == [
        ("Empty", "it has no messages"),
        ("No mapping", "it has no messages"),
        ("Huge", "it has a message larger than the limit of 4 MB"),
        ("a.json", "its entry 1 is not a chat of a known format"),
        ("a.json", "it is not in UTF-8, as JSON must be. Save it as UTF-8"),
    ]


def test_a_file_cut_short_gives_the_chats_before_the_cut(tmp_path):
    path = tmp_path / "a.json"
    path.write_text(f"[\n{json.dumps(chatgpt('One', 'a'))},\n{json.dumps(chatgpt('Two'))[:50]}")
    chats, skips = read(path)
    assert titles(chats) == ["One"]
    assert skips == [
        (
            "a.json",
            "its JSON is damaged or cut short at line 3, so the rest of the file was not read",
        )
    ]


def test_a_path_without_chats_is_named_beside_those_that_have_some(tmp_path):
    deep = zipped(tmp_path / "3.zip", {"a.json": [chatgpt("Deep", "a")]})
    for name in ("2.zip", "1.zip"):
        deep = zipped(tmp_path / name, {deep.name: deep.read_bytes()})
    good = write(tmp_path / "a.json", [chatgpt("One", "a")])
    chats, skips = read(write(tmp_path / "other.json", {"a": 1}), good, deep)
    assert titles(chats) == ["One"]
    assert skips == [
        ("3.zip", "it lies too deep among zips. Unpack the outer one first"),
        ("other.json", "it holds no chats of a known format"),
    ]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"mapping": {"city": {"type": "keyword"}}}, False),
        ([{"title": "A post", "create_time": 1}], False),
        ([*[chatgpt("Empty")] * 5, chatgpt("One", "a")], True),
        ({"format": "inglenook.chat", "version": 99}, True),
    ],
)
def test_other_json_is_told_from_an_export_by_its_messages(tmp_path, value, expected):
    assert holds_chats(write(tmp_path / "a.json", value)) is expected


def test_a_torn_line_costs_only_its_own_message(tmp_path):
    path = sample_exports.jan(tmp_path) / "messages.jsonl"
    first, second, third = path.read_text().splitlines()
    path.write_text("\n".join([first, second[:30], third]))
    (chat,), skips = read(path)
    assert showing(chat) == ["Which bird?", "A crow."]
    assert [name for name, _ in skips] == ["j1/messages.jsonl"]


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"Dear diary", b"\x89PNG\0\0", b'{"a": 1}', b'[{"messages": [1]}]']
)
def test_a_file_of_no_known_format_is_told_which_ones_are_read(tmp_path, content):
    (tmp_path / "x.json").write_bytes(content)
    with pytest.raises(InglenookError, match=r"x\.json.*ChatGPT, Claude, Open WebUI.*LM Studio"):
        read(tmp_path / "x.json")
    assert not holds_chats(tmp_path)


@pytest.mark.parametrize(
    "content", [b"[" * 100_000, b"[INFO] a log", b"PK\3\4 no zip", b'{"mapping": {'], ids=len
)
def test_a_damaged_file_is_called_damaged(tmp_path, content):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(InglenookError, match=r"x cannot be imported: .* damaged.*ChatGPT"):
        read(tmp_path / "x")


def claiming(path, size):
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, size)
    path.write_bytes(content)
    return path


def test_more_than_4_gb_is_refused_before_any_chat_is_read(tmp_path):
    members = {"a.json": [chatgpt("One", "a")], "b.json": []}
    path = claiming(zipped(tmp_path / "big.zip", members), 4_000_000_000)
    with pytest.raises(InglenookError, match="limit of 4 GB"):
        sample_exports.bring_in(path)
    assert sample_exports.history() == {}


def test_a_zip_that_understates_its_size_is_not_read_past_it(tmp_path):
    path = claiming(zipped(tmp_path / "liar.zip", {"a.json": b"[" + b" " * 10**7}), 1000)
    with pytest.raises(InglenookError, match="not of the size that it claims"):
        read(path)


def test_a_zip_that_cannot_be_unpacked_in_pieces_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.json", "[]")
    with pytest.raises(InglenookError, match="Unpack it first"):
        read(tmp_path / "x.zip")


def test_a_chat_past_the_limit_is_not_held_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "CHAT_LIMIT", 300_000)
    export = [chatgpt("Small", "a"), chatgpt("Large", "b" * 10**6)]
    chats, ((_, reason),) = read(write(tmp_path / "a.json", export))
    assert titles(chats) == ["Small"]
    assert "limit of 200 MB" in reason


def test_other_apps_chats_are_found_unless_looking_is_turned_off(tmp_path, monkeypatch):
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path)
    monkeypatch.delenv("LMSTUDIO_HOME", raising=False)
    for name in ("user_data_path", "user_config_path"):
        monkeypatch.setattr(f"inglenook.models.sources.{name}", lambda *_, **__: tmp_path / "Jan")
    for name in ("1", "work/2"):
        write(
            tmp_path / f".lmstudio/conversations/{name}.conversation.json",
            sample_exports.lm_studio(),
        )
    sample_exports.jan(tmp_path / "Jan/data/threads")
    assert nearby_chats() == []
    monkeypatch.delenv("INGLENOOK_OTHER_APPS")
    assert [(each.app, each.chats) for each in nearby_chats()] == [("LM Studio", 2), ("Jan", 1)]
    assert all(holds_chats(each.folder) for each in nearby_chats())
