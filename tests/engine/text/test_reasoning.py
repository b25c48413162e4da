"""Replies whose reasoning is hard to tell from their answer, however the stream is cut."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook_engine.events import Text
from inglenook_engine.text.reasoning import ReasoningSplitter
from inglenook_engine.text.reasoning_styles import GRANITE, HARMONY, MUSE, THINK
from inglenook_engine.transports.remote_text import RemoteText

NEXT = "<|eom|><|start|>assistant"


def local(style, pieces):
    splitter = ReasoningSplitter("start", style, False)
    parts = [*map(splitter.feed, pieces), splitter.feed("", last=True)]
    return tuple(map("".join, zip(*parts, strict=True)))


def remote(pieces):
    reader, reasoning, answer = RemoteText(False), "", ""
    fed = [*(reader.feed(Text(piece)) for piece in pieces), reader.feed(Text(), last=True)]
    for text in itertools.chain(*fed):
        if text.answer_was_reasoning:
            reasoning, answer = answer.strip(), ""
        reasoning, answer = reasoning + text.reasoning, answer + text.answer
    return reasoning, answer


def splits(text):
    return [list(text), *([text[:cut], text[cut:]] for cut in range(len(text)))]


@pytest.mark.parametrize(
    ("thought", "answer"),
    [
        ("The tag `</think>` ends a thought. Now I answer.", "Four."),
        ("Like `<think>a</think>b`, or ``</think>``.", "Four."),
        ("""They wrote "</think>", '</think>' and “</think>”.""", "Four."),
        ("标签`</think>`结束思考。", "四。"),
        ("So:\n```xml\n<think>a</think>\n```\nDone.", "```py\nx\n```"),
        # Marks that are closed already, or never, quote nothing.
        ("Use `x`", "`x` it is."),
        ("One `tick", "Use `x`."),
        ("One `", "Four."),
        ('Say "Hi."', '"Hi."'),
        ('An "open quote', '{"a": 1}'),
        ("It's 5\" long, the users' own", "It's the users' 5\"."),
        ("```py\nopen", "Here:\n```py\nx\n```\n"),
        ("```py\nopen", "Four."),
    ],
)
def test_only_a_tag_that_is_not_quoted_ends_the_reasoning(thought, answer):
    for pieces in splits(f"<think>{thought}</think>{answer}"):
        assert local(THINK, pieces) == remote(pieces) == (thought, answer)
    for pieces in splits(f"{thought}</think>{answer}"):
        assert remote(pieces) == (thought, answer)


@pytest.mark.parametrize("opening", ["", "`open", "```\nopen"])
def test_a_mark_left_open_does_not_hold_the_answer_until_the_end(opening):
    splitter = ReasoningSplitter("start", THINK, False)
    answer = "word " * (500 if opening else 1)
    assert splitter.feed(f"<think>{opening}</think>{answer}") == (opening, answer)


@pytest.mark.parametrize(
    ("style", "written", "reasoning", "answer"),
    [
        (MUSE, f" to=self<|message|>Hm.{NEXT} to=user<|message|>Hi.", "Hm.", "Hi."),
        (MUSE, f" to=self<|message|>A{NEXT} to=self<|message|>B{NEXT}<|message|>C", "A\n\nB", "C"),
        (MUSE, " to=user<|message|>Hi.", "", "Hi."),
        (MUSE, "<|message|>Hi.", "", "Hi."),
        (MUSE, "together", "", "together"),
        (THINK, f" to=self<|message|>Hm.{NEXT} to=user<|message|>Hi.", "Hm.", "Hi."),
        (THINK, "to=me", "", "to=me"),
        (HARMONY, "<|channel|>final<|message|>Use `<|end|>`.<|end|>", "", "Use `<|end|>`."),
        (GRANITE, "<think>Hm.</think><response>\nHi.</response>\n", "Hm.", "Hi."),
        (GRANITE, "<think>Hm.</think><response>a</response>b</response>", "Hm.", "a</response>b"),
        (GRANITE, "<think>Hm.</think>a</response>", "Hm.", "a</response>"),
        (THINK, "<response>Hi.</response>", "", "<response>Hi.</response>"),
    ],
)
def test_a_formats_markup_stays_out_of_the_answer(style, written, reasoning, answer):
    for pieces in splits(written):
        assert local(style, pieces) == (reasoning, answer)


@pytest.mark.parametrize(
    ("written", "reasoning", "answer"),
    [
        ("Hm.\n</think>\n\nFour.", "Hm.", "Four."),
        ("Hm.[/THINK]Four.", "Hm.", "Four."),
        ("</think>\n\nFour.", "", "Four."),
        ("a</think>b</think>c", "a", "b</think>c"),
        ("<think>a</think>b</think>c", "a", "b</think>c"),
        *(
            (text, "", text)
            for text in (
                "It ends at `</think>`.",
                "The tag </think> ends a thought.",
                "Write <think>a</think> first.",
                "So:\n```\n</think>\n```",
                "Cut at </thi",
            )
        ),
    ],
)
def test_a_remotes_lone_closing_tag_ends_reasoning_unless_it_is_only_mentioned(
    written, reasoning, answer
):
    for pieces in splits(written):
        assert remote(pieces) == (reasoning, answer)


PARTS = ["<think>", "</think>", "`", "```", '"', "\n", " ", "a", ".", "<response>", "</response>"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*PARTS, "b" * 150]), max_size=14).map("".join))
def test_no_split_changes_a_reply_or_loses_a_letter(written):
    for read in (remote, lambda pieces: local(GRANITE, ["<think>", *pieces])):
        whole = read([written])
        assert read(list(written)) == whole
        assert [*map("".join(whole).count, "ab`")] == [*map(written.count, "ab`")]
