import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook.chats.tree import Tree
from inglenook_engine.errors import InglenookError
from tests.support import sample_exports
from tests.support.sample_exports import NOON, chatgpt, node, only, read, showing, write


@pytest.fixture
def file(tmp_path):
    return lambda value: write(tmp_path / "export.json", value)


def head(archive):
    chat = archive.chat
    return chat.title, chat.created, chat.updated, chat.pinned, chat.settings.system_prompt


def replies(archive):
    found = (each for each in archive.messages if each.role == "assistant")
    return [(each.text, each.reasoning, each.model) for each in found]


def test_chatgpt_keeps_what_the_user_saw_and_no_hidden_or_tool_node(file):
    chat = only(file([sample_exports.busy_chatgpt()]))
    answer = "Go to Zürich. It is near. 【注意】"
    assert head(chat) == ("Trip", NOON, NOON, True, "Be brief.")
    assert showing(chat) == [
        "[File not imported: map.pdf]\n\n[Image not imported: a.png]\n\nWhere is this café?",
        answer,
    ]
    assert replies(chat) == [(answer, "Looks Swiss.", "o3"), ("No idea.", "", "gpt-4o")]
    assert [each.created for each in chat.messages] == [NOON + 1, NOON + 2, NOON + 9]
    assert [each.chosen for each in chat.messages] == [True, True, False]


def test_a_picture_that_a_tool_drew_leaves_a_placeholder_in_the_reply(file):
    export = chatgpt("Art", "Draw", current_node="end")
    export["mapping"] |= {
        "drawn": node("m0", "tool", {"content_type": "image_asset_pointer"}),
        "end": node("drawn", "assistant", "Here it is."),
    }
    assert showing(only(file([export]))) == ["Draw", "[Image not imported]\n\nHere it is."]


def test_reasoning_above_a_fork_goes_to_each_reply(file):
    export = chatgpt("Fork", "Go", current_node="one")
    thoughts = {"content_type": "thoughts", "thoughts": [{"content": "Hm."}]}
    export["mapping"] |= {
        "think": node("m0", "assistant", content=thoughts),
        "one": node("think", "assistant", "One"),
        "two": node("think", "assistant", "Two"),
    }
    chat = only(file([export]))
    assert replies(chat) == [("One", "Hm.", "gpt-4o"), ("Two", "Hm.", "gpt-4o")]
    assert showing(chat) == ["Go", "One"]


def test_claude_keeps_branches_thinking_and_the_text_of_attachments(file):
    chat = only(file([sample_exports.claude()]))
    assert head(chat) == ("Crème brûlée", NOON, NOON + 60, False, "")
    assert showing(chat) == [
        "[File: notes.txt]\n\n````\nflour\n```\nwater\n````\n\n"
        "[File not imported: dish.jpg]\n\nHow?",
        "Bake it.",
    ]
    assert replies(chat) == [
        ("Bake it.", "Custard first.", "claude-sonnet"),
        ("Buy it.", "", "claude-sonnet"),
    ]


def test_an_older_claude_export_without_links_is_one_line(file):
    said = [{"sender": "Human", "text": "Hi"}, {"sender": "assistant", "text": "Hello"}]
    chat = only(file([{"chat_messages": said}]))
    assert (chat.chat.title, showing(chat)) == ("Hi", ["Hi", "Hello"])


def test_open_webui_takes_reasoning_out_of_its_markup(file):
    chat = only(file([sample_exports.open_webui()]))
    assert head(chat) == ("Sums", NOON, NOON + 60, True, "Be exact.")
    assert showing(chat) == ["[Image not imported]\n\nGrößer?", "It is `x[1]`."]
    assert replies(chat) == [("It is `x[1]`.", "Is 1 < 2?\nYes.", "qwen3:8b"), ("Ma", "", "b")]
    assert chat.messages[-1].state == "stopped"
    assert showing(only(file([sample_exports.open_webui()["chat"]]))) == showing(chat)


def test_llama_cpp_gives_one_chat_from_its_lines_and_from_its_older_json(file, tmp_path):
    chat = only(
        sample_exports.write_lines(tmp_path / "chat.jsonl", sample_exports.llama_cpp_lines())
    )
    assert head(chat) == ("Weather", NOON, NOON + 0.5, False, "Be kind.")
    assert showing(chat) == ["[Image not imported: sky.png]\n\nRain?", "Yes, 5 °C."]
    assert replies(chat) == [("Yes, 5 °C.", "Ask.", "gemma"), ("No.", "Guess.", None)]
    heading, messages = sample_exports.llama_cpp()
    assert only(file({"conv": heading, "messages": messages})) == chat


def test_one_llama_cpp_file_can_hold_several_sessions(tmp_path):
    lines = sample_exports.llama_cpp_lines("one") + sample_exports.llama_cpp_lines("two")
    chats, _ = read(sample_exports.write_lines(tmp_path / "all.jsonl", lines))
    assert [len(chat.messages) for chat in chats] == [3, 3]
    assert chats[0].chat.id != chats[1].chat.id


def test_lm_studio_versions_become_branches(file):
    chat = only(file(sample_exports.lm_studio()))
    assert head(chat) == ("Haiku", NOON, NOON, False, "Rhyme.")
    assert showing(chat) == ["[Image not imported: cat.png]\n\nWrite", "Señor.", "More"]
    assert replies(chat) == [("Señor.", "Count.", "phi-4"), ("Other.", "", "phi-4")]


@pytest.mark.parametrize("dropped", ["..", ".", "thread.json", "messages.jsonl"])
def test_jan_is_read_from_its_folder_or_from_either_file(tmp_path, dropped):
    chat = only((sample_exports.jan(tmp_path / "threads") / dropped).resolve())
    assert head(chat) == ("Birds", NOON, NOON + 60, False, "Be Jan.")
    assert showing(chat) == ["Which bird?", "A wren, voilà."]
    assert replies(chat) == [("A wren, voilà.", "Small.", "jan-nano"), ("A crow.", "", "jan-nano")]
    assert chat.messages[2].parent == chat.messages[0].id


def test_jan_needs_only_a_title_and_roles(tmp_path):
    write(tmp_path / "t/THREAD.JSON", {"title": "Bare"})
    sample_exports.write_lines(tmp_path / "t/messages.jsonl", [{"role": "user", "content": "Hi"}])
    chat = only(tmp_path / "t")
    assert (chat.chat.title, showing(chat)) == ("Bare", ["Hi"])


def test_a_chat_without_a_title_is_named_by_its_words_and_not_by_its_files(file):
    assert only(file([sample_exports.claude() | {"name": ""}])).chat.title == "How?"
    assert only(file(sample_exports.lm_studio() | {"name": None})).chat.title == "Write"


def in_turn(format_, *said):
    """A chat in which each (role, content) follows the one before."""
    plain = [{"role": role, "content": content} for role, content in said]
    mapping = {str(n): node(str(n - 1), *each) for n, each in enumerate(said)}
    return {
        "chatgpt": {"mapping": mapping},
        "claude": {"chat_messages": [{"sender": role, "text": text} for role, text in said]},
        "open_webui": {"models": [], "messages": plain},
        "llama_cpp": {"conv": {}, "messages": plain},
        "jan": [{"thread_id": "t"} | each for each in plain],
        "lm_studio": {
            "messages": [
                {"versions": [{"role": role, "content": [{"text": text}]}]} for role, text in said
            ]
        },
    }[format_]


@pytest.mark.parametrize(
    "format_", ["chatgpt", "claude", "open_webui", "llama_cpp", "jan", "lm_studio"]
)
def test_an_unknown_speaker_is_kept_and_named_but_a_tool_is_not(file, format_):
    said = [("Human", "a"), ("critic", "b"), ("tool", "c"), ("user", "d"), (None, "e")]
    chat = only(file(in_turn(format_, *said)))
    assert showing(chat) == ["a", "[From critic]\n\nb", "d", "[From an unknown speaker]\n\ne"]


@pytest.mark.parametrize("format_", ["open_webui", "llama_cpp", "jan", "lm_studio"])
def test_every_system_message_reaches_the_system_prompt(file, format_):
    chat = only(file(in_turn(format_, ("system", "One"), ("user", "a"), ("system", "Two"))))
    assert (head(chat)[-1], showing(chat)) == ("One\n\nTwo", ["a"])


def test_the_system_prompt_is_that_of_the_branch_showing(file):
    conv, messages = sample_exports.llama_cpp()
    messages.insert(1, {"id": "old", "parent": "r", "role": "system", "content": "Be rude."})
    assert head(only(file({"conv": conv, "messages": messages})))[-1] == "Be kind."


@pytest.mark.parametrize("format_", ["open_webui", "llama_cpp", "jan"])
def test_content_may_be_a_list_of_parts(file, format_):
    parts = [{"type": "text", "text": "Look"}, {"type": "image_url"}, {"type": "input_audio"}]
    chat = only(file(in_turn(format_, ("user", parts))))
    assert showing(chat) == ["Look\n\n[Image not imported]\n\n[Audio not imported]"]


def test_a_line_that_jan_wrote_twice_does_not_split_the_chat(file):
    lines = in_turn("jan", ("user", "a"), ("assistant", "b"), ("assistant", "bc"), ("user", "d"))
    chat = only(file([line | {"id": name} for line, name in zip(lines, "1223", strict=True)]))
    assert showing(chat) == ["a", "bc", "d"]


@pytest.mark.parametrize(
    "export",
    [
        sample_exports.busy_chatgpt,
        sample_exports.claude,
        sample_exports.llama_cpp_lines,
        sample_exports.lm_studio,
    ],
)
def test_the_case_of_a_type_or_a_role_changes_nothing(file, export):
    shouted = export()
    for holder, key in places(shouted):
        if key in ("type", "content_type", "role", "sender"):
            holder[key] = holder[key].upper()
    assert only(file(shouted)) == only(file(export()))


def test_a_canvas_is_kept_in_its_reply(file):
    export = chatgpt("Letter", "Write", '{"name": "Note", "content": "Dear Sir"}', "", "Done.")
    export["mapping"]["m1"]["message"]["recipient"] = "canmore.create_textdoc"
    assert showing(only(file([export]))) == [
        "Write",
        "[Canvas: Note]\n\n```\nDear Sir\n```\n\nDone.",
    ]


def test_a_cycle_of_parents_is_cut_and_loses_no_message(file):
    export = chatgpt("Loop", "a", "b", "c")
    export["mapping"]["m0"]["parent"] = "m2"
    export["mapping"]["self"] = node("self", "user", "d")
    chat = only(file([export]))
    assert showing(chat) == ["a", "b", "c"]
    assert len(chat.messages) == 4


def test_a_chat_thousands_of_messages_deep_keeps_its_order(file):
    texts = [str(number) for number in range(5000)]
    export = chatgpt("Deep", *texts)
    export["mapping"] = dict(reversed(export["mapping"].items()))
    assert showing(only(file([export]))) == texts


def test_null_times_and_titles_are_filled_from_what_is_known(file):
    nulls = dict.fromkeys(("title", "create_time", "update_time", "current_node"))
    export = chatgpt("x", "First words", "Reply", "Last", **nulls)
    export["mapping"]["m2"]["message"]["create_time"] = None
    chat = only(file([export]))
    assert head(chat)[:3] == ("First words", NOON, NOON + 1)
    assert [each.created for each in chat.messages] == [NOON, NOON + 1, NOON + 1]
    assert showing(chat) == ["First words", "Reply", "Last"]


def places(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(max_examples=200)
@given(st.data())
def test_any_field_may_hold_anything(file, data):
    conv, messages = sample_exports.llama_cpp()
    export = data.draw(
        st.sampled_from(
            [
                *(
                    sample_exports.busy_chatgpt(),
                    sample_exports.claude(),
                    sample_exports.open_webui(),
                ),
                *(sample_exports.lm_studio(), {"conv": conv, "messages": messages}),
            ]
        )
    )
    odd = st.sampled_from([None, True, -1, 1e308, float("nan"), "", "\udc00", "u", [], [[]], {}])
    for holder, key in data.draw(st.lists(st.sampled_from(list(places(export))), max_size=8)):
        holder[key] = data.draw(odd)
    try:
        chats, skips = read(file([export]))
    except InglenookError as error:
        chats, skips = [], [str(error)]
    assert len(chats) + len(skips) == 1
    for chat in chats:
        tree = Tree(chat.messages, chat.chat.leaf)
        assert tree.leaf == chat.chat.leaf
        assert all(tree.path(each.id)[0].parent is None for each in chat.messages)
