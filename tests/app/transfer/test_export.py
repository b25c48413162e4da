import json
from html.parser import HTMLParser

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from inglenook.chats.records import ChatSettings, Problem, ReasoningStep, ReplyReport, TextStep
from inglenook.chats.store import prompts
from inglenook.chats.store.archive import Archive, read_archive, save_archive
from inglenook.transfer.as_json import Export
from inglenook.transfer.export import ExportFolder, render
from inglenook.transfer.export_files import file_stem
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.formats import own
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import Sampling
from tests.support.sample_chats import archive, database, message, store, thread

CODE = "```html\r\n<b>\t&amp; \\ ![x](y)  \r\n\n\n  </b>\n```"
HOSTILE = (
    "<script>alert(1)</script>\n\n<img src=x onerror=y> ![i](https://example.com/i.png) "
    "[a](javascript:alert(1)) <file:///etc/hosts>"
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def viewed(markdown):
    viewer = MarkdownIt("commonmark")
    viewer.validateLink = lambda url: True
    return Page(viewer.render(markdown))


def test_markdown_has_the_branch_that_is_showing():
    messages = [
        *thread("Hi", "hidden"),
        message("r", "m0", "**Hel", "assistant", model="tiny", reasoning="Hm", state="stopped"),
    ]
    chat = archive(messages, title="Greeting", settings=ChatSettings(system_prompt="Be kind"))
    assert render(chat, "md") == (
        "# Greeting\n\n## System prompt\n\nBe kind\n\n## You\n\nHi\n\n## tiny\n\n"
        "### Reasoning\n\nHm\n\n### Answer\n\n**Hel\n\n*This reply was stopped.*\n"
    )


def test_markdown_keeps_code_byte_for_byte_beside_html_that_it_escapes():
    pasted = "#include <stdio.h>\nvector<int> v;\t// ```"
    exported = render(archive(thread(pasted, f"A <b> and `<i>`\n\n{CODE}")), "md")
    assert f"````\n{pasted}\n````" in exported
    assert f"A \\<b> and `<i>`\n\n{CODE}" in exported


def test_a_code_block_that_was_cut_short_does_not_swallow_the_next_message():
    exported = render(archive(thread("q", "~~~~py\nprint(", "next")), "md")
    assert exported.endswith("~~~~py\nprint(\n~~~~\n\n## You\n\nnext\n")


@pytest.mark.parametrize(("kind", "view"), [("html", Page), ("md", viewed)])
def test_html_in_a_chat_stays_text_and_nothing_is_loaded(kind, view):
    reply = message("r", "m0", HOSTILE, "assistant", reasoning=HOSTILE, model="<u>m</u>")
    settings = ChatSettings(system_prompt=HOSTILE)
    chat = archive([*thread(HOSTILE), reply], title="</title><u>T", settings=settings)
    page = view(render(chat, kind))
    assert not page.tags & {"script", "img", "u", "link", "iframe"}
    assert set(page.addresses) <= {"https://example.com/i.png"}
    assert page.text.count("<script>alert(1)</script>") == 4
    assert "</title><u>T" in page.text


MARKS = st.sampled_from(["<u>", "`", "```", "\n", "\n\n", "    ", "\\", "- ", "> ", "![a](b)", "x"])


@given(st.lists(st.lists(MARKS, max_size=12).map("".join), min_size=1, max_size=4))
def test_no_mix_of_markup_lets_html_out_of_a_markdown_export(texts):
    assert not viewed(render(archive(thread(*texts)), "md")).tags & {"u", "img"}


def test_html_renders_replies_and_shows_the_users_text_as_typed():
    html = render(archive(thread("**mine**\n  x", "**bold** [a](https://example.com)")), "html")
    assert "**mine**\n  x" in html
    assert '<strong>bold</strong> <a href="https://example.com">a</a>' in html


def test_json_holds_all_that_is_needed_to_bring_a_chat_back(tmp_path, monkeypatch):
    report = ReplyReport(prompt_tokens=3, sampling=Sampling(seed=7, stop=("x",)))
    messages = [
        message("q", None, "é\0😀", pinned=True),
        message("a", "q", "one", "assistant", report=report, chosen=False, reasoning="r"),
        message("b", "q", "", "assistant", state="failed", problem=Problem("No.", "use_cpu")),
    ]
    settings = ChatSettings(system_prompt="S", thinking=False)
    original = archive(messages, title="T", named=True, pinned=True, draft="d", settings=settings)
    store(original)
    with database() as db:
        prompts.save(db, "chat", "a", "the exact prompt", None)
        text = render(read_archive(db, "chat"), "json")

    plain = json.loads(text)
    assert (plain["format"], plain["version"]) == ("inglenook.chat", 2)
    monkeypatch.setenv("INGLENOOK_HOME", str(tmp_path / "another"))
    read = msgspec.json.decode(text, type=Export)
    with database() as db:
        save_archive(
            db, Archive(read.chat, [each.message() for each in read.messages], read.prompts)
        )
        back = read_archive(db, "chat")
        assert (back.chat, back.messages) == (original.chat, messages)
        assert prompts.read(db, "chat", "a") == "the exact prompt"


@pytest.mark.parametrize("kind", ["json", "md", "html"])
def test_a_chat_thousands_deep_exports_whole(kind):
    assert render(archive(thread(*["otter"] * 3000)), kind).count("otter") == 3000


@pytest.mark.parametrize(
    ("title", "stem"),
    [
        ("Plans for Zoë", "Plans for Zoë"),
        ("../../etc/passwd", "etc passwd"),
        ("C:\\Windows\\x", "C Windows x"),
        ("..", "Chat"),
        ("", "Chat"),
        ("NUL", "Chat NUL"),
        ("com1.txt", "Chat com1.txt"),
        ("a\0b\nc\u202ed?", "a b c d"),
        ("-rf.", "rf"),
        ("漢" * 200, "漢" * 40),
    ],
)
def test_a_title_never_chooses_a_path(title, stem):
    assert file_stem(title) == stem


def test_a_folder_gets_a_file_for_each_chat_and_loses_none_of_its_own(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "Notes.md").write_text("mine")
    titles = ["Notes", "Notes", "notes", "Notes (2)"]
    for _ in range(2):
        destination = ExportFolder(folder, "md")
        names = [destination.add(archive(thread("x"), title=title)).name for title in titles]
        assert names == ["Notes (2).md", "Notes (3).md", "notes (4).md", "Notes (2) (2).md"]
    assert len(list(folder.iterdir())) == 5
    assert (folder / "Notes.md").read_text() == "mine"


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InglenookError, match=r"Cannot export to .*file.*Choose another"):
        ExportFolder(tmp_path / "file" / "out", "md")


STEPS = (TextStep("One."), ReasoningStep("Hm.", 2.0), TextStep(" Two."))


def test_steps_are_exported_in_their_order():
    chat = archive([message("m", None, role="assistant", steps=STEPS)])
    shown = [line for line in render(chat, "md").splitlines() if line.endswith(".")]
    assert shown == ["One.", "Hm.", " Two."]
    [exported] = json.loads(render(chat, "json"))["messages"]
    assert (exported["text"], exported["reasoning"]) == ("One. Two.", "Hm.")
    assert [step["type"] for step in exported["steps"]] == ["text", "reasoning", "text"]


def test_text_that_was_edited_in_an_export_wins_over_its_steps():
    chat = archive([message("m", None, role="assistant", steps=STEPS)])
    export = json.loads(render(chat, "json"))
    export["messages"][0]["text"] = "Redacted."
    [imported] = own.read(Fields(export)).messages
    assert imported.steps == (ReasoningStep("Hm."), TextStep("Redacted."))


def test_html_has_the_windows_formulas_colours_tables_and_folds():
    text = (
        "$x^2$ $\\unknown$\n```py\ndef f(): ...\n```\n| a |\n|--:|\n| b<br>c |\n\n"
        "<details><summary>More</summary>\n\n1. d\n   > e\n2. f\n</details>"
    )
    html = render(archive(thread("`mine`", text)), "html")
    assert Page(html).tags >= {"svg", "path", "table", "br", "details", "summary", "blockquote"}
    assert '<span class="keyword">def</span>' in html
    assert '<span class="dim">\\unknown</span>' in html
    assert '<span class="mono">`mine`</span>' in html
    assert "</blockquote></li><li>" in html
    assert "</li></ul></details>" in html
