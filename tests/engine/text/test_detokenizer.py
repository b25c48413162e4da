import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook_engine.events import Text
from inglenook_engine.requests import Request, Sampling, Turn
from inglenook_engine.text.detokenizer import Detokenizer
from inglenook_engine.text.prompt import PromptRenderer
from inglenook_engine.text.template import CHATML
from tests.support.byte_vocabulary import ByteVocabulary

VOCABULARY = ByteVocabulary(
    control=["[THINK]", "[/THINK]", "<|channel>", "<channel|>", "<|start|>", "<|message|>"],
    added=["<think>", "</think>", "<|channel|>", "<|end|>", "<tool_call>"],
)
PLAIN = PromptRenderer(VOCABULARY, CHATML)
OPENED = PromptRenderer(VOCABULARY, CHATML + "<think>\n")
HARMONY = PromptRenderer(
    VOCABULARY,
    "{% for m in messages %}<|start|>{{ m.role }}"
    "{% if m.role == 'assistant' %}<|channel|>final{% endif %}"
    "<|message|>{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant{% endif %}",
)
HELLO = (Turn("user", "Hello"),)
ANALYSIS = "<|channel|>analysis<|message|>"
NEXT = "<|end|><|start|>assistant"
FINAL = "<|channel|>final<|message|>"


def start(renderer=PLAIN, so_far=None, stop=(), vocabulary=VOCABULARY, **fields):
    messages = (*HELLO, so_far) if so_far else HELLO
    request = Request(messages=messages, sampling=Sampling(stop=stop), **fields)
    return Detokenizer(vocabulary, renderer.build(request, None), request)


def read(reply, tokens):
    if isinstance(tokens, str):
        tokens = VOCABULARY.tokenize(tokens)
    events = [event for token in tokens for event in reply.events(token)]
    events += reply.last_events(cut=False)
    return "".join(e.reasoning for e in events), "".join(e.answer for e in events)


@pytest.mark.parametrize(
    ("renderer", "written", "reasoning", "answer"),
    [
        (PLAIN, "Hi.", "", "Hi."),
        (PLAIN, " Hi there. ", "", "Hi there. "),
        (PLAIN, "\n\n    indented()", "", "    indented()"),
        (PLAIN, "<think>\nA\n\nB\n</think>\n\nHi.", "A\n\nB", "Hi."),
        (PLAIN, "\n<think>\n\n</think>\n\nHi.", "", "Hi."),
        (PLAIN, "<think>Cut short ", "Cut short ", ""),
        (PLAIN, "<think>a </b> c</think>d</think>", "a </b> c", "d</think>"),
        (PLAIN, "Write `<think>x</think>`.", "", "Write `<think>x</think>`."),
        (PLAIN, "<think>a</think><think>b</think>", "a", "<think>b</think>"),
        (PLAIN, "<table>", "", "<table>"),
        (PLAIN, "<thi", "", "<thi"),
        (PLAIN, "[THINK]Hm.[/THINK]Hi.", "Hm.", "Hi."),
        (PLAIN, "<|channel>thought\nHm.<channel|>Hi.", "Hm.", "Hi."),
        (PLAIN, "a<|im_start|>b<|start|><tool_call>", "", "ab<tool_call>"),
        (OPENED, "Hm.\n</think>\n\nHi.", "Hm.", "Hi."),
        (OPENED, "<think>\nHm.</think>Hi.", "Hm.", "Hi."),
        (OPENED, "</think>Hi.", "", "Hi."),
        (OPENED, "Never closed", "Never closed", ""),
        (OPENED, "<", "<", ""),
        (HARMONY, f"{ANALYSIS}Hm.{NEXT}{FINAL}Hi.", "Hm.", "Hi."),
        (HARMONY, f"{FINAL}Hi.<|end|>", "", "Hi."),
        (HARMONY, f"{ANALYSIS}A{NEXT}{ANALYSIS}B{NEXT}{FINAL}C", "A\n\nB", "C"),
        (HARMONY, f"<|channel|>commentary<|message|>A{NEXT}{FINAL}B", "", "A\n\nB"),
        (HARMONY, "<|channel|>commentary to=python<|message|>1+1", "1+1", ""),
        (HARMONY, f"{ANALYSIS}Hm.{NEXT}<|channel|>fin", "Hm.", ""),
        (HARMONY, f"{ANALYSIS}Hm.<|end|>{'word ' * 50}", "Hm.", "word " * 50),
        (HARMONY, "No channel.", "", "No channel."),
    ],
)
def test_reasoning_is_kept_apart_from_the_answer(renderer, written, reasoning, answer):
    assert read(start(renderer), written) == (reasoning, answer)


@pytest.mark.parametrize(
    ("renderer", "so_far", "written", "expected"),
    [
        (PLAIN, Turn("assistant", "One"), " two", ("", " two")),
        (PLAIN, Turn("assistant", "Use "), "<think>", ("", "<think>")),
        (OPENED, Turn("assistant", "One", "Hm."), "\n\ntwo", ("", "\n\ntwo")),
        (PLAIN, Turn("assistant", "", "Let"), " me\n</think>\n\nHi.", (" me", "Hi.")),
        (OPENED, Turn("assistant", "", "Let"), " me</think>Hi.", (" me", "Hi.")),
        (HARMONY, Turn("assistant", "", "Let"), f" me{NEXT}{FINAL}Hi.", (" me", "Hi.")),
        (HARMONY, Turn("assistant", "One"), " two", ("", " two")),
        (PLAIN, Turn("assistant", ""), " Hi.", ("", "Hi.")),
    ],
)
def test_a_continued_reply_goes_on_where_it_was(renderer, so_far, written, expected):
    assert read(start(renderer, so_far), written) == expected


@pytest.mark.parametrize("renderer", [OPENED, HARMONY])
def test_with_thinking_off_the_reply_is_the_answer(renderer):
    assert read(start(renderer, thinking=False), "Hi.") == ("", "Hi.")


def test_a_raw_completion_is_not_parsed_or_trimmed():
    written = " <think>a</think> b"
    assert read(start(raw_prompt="Once <think>"), written) == ("", written)


def test_a_character_comes_out_whole_with_its_last_byte():
    reply = start()
    answers = [text.answer for byte in "é😀".encode() for text in reply.events(byte)]
    assert answers == ["", "é", "", "", "", "😀"]


def test_a_bad_byte_is_replaced_and_half_a_last_character_is_dropped():
    assert read(start(), b"a\xffb\x00\xf0\x9f") == ("", "a\ufffdb\x00")


def test_plain_text_is_never_delayed():
    reply = start(stop=("END",))
    assert [reply.events(byte) for byte in b"Hi <"] == [[Text(letter)] for letter in "Hi <"]


@pytest.mark.parametrize(
    ("stop", "written", "expected", "stopped"),
    [
        ("END", "one END two", ("", "one "), True),
        ("END", "one EN", ("", "one EN"), False),
        ("。", "好。再", ("", "好"), True),
        ("END", "<think>END?</think>a END b", ("END?", "a "), True),
        ("\n", "<think>a\nb</think>\n\nc\nd", ("a\nb", "c"), True),
        ("<|im_start|>", "a<|im_start|>b", ("", "a"), True),
    ],
)
def test_a_stop_string_ends_the_answer(stop, written, expected, stopped):
    reply = start(stop=(stop,))
    assert (read(reply, written), reply.stopped) == (expected, stopped)


class Pieces:
    """Token n is the nth of the given pieces."""

    control = frozenset()

    def __init__(self, pieces):
        self.piece = pieces.__getitem__


PARTS = ["<think>", "</think>", "</th", "<|channel>thought", "<channel|>", ANALYSIS, NEXT, FINAL]
PARTS += ["<|end|>", "<", " ", "\n", "é😀", "EN", "D", "word" * 20]


@settings(max_examples=400)
@given(
    st.sampled_from([PLAIN, OPENED, HARMONY]),
    st.sampled_from([None, Turn("assistant", "a"), Turn("assistant", "", "a")]),
    st.sampled_from([(), ("END",), ("😀\n", " \n")]),
    st.lists(st.sampled_from(PARTS), max_size=12),
    st.sets(st.integers(1, 120)),
)
def test_any_split_into_tokens_gives_the_same_reply(renderer, so_far, stop, parts, cuts):
    data = "".join(parts).encode()

    def split_at(cuts):
        pieces = [data[a:b] for a, b in itertools.pairwise([0, *cuts, None])]
        reply = start(renderer, so_far, stop, Pieces(pieces))
        reasoning, answer = read(reply, range(len(pieces)))
        # One piece can hold both a stop string and more reasoning after it.
        return answer, reply.stopped or reasoning

    assert split_at(sorted(cuts)) == split_at([]) == split_at(range(1, len(data)))


SOLAR = "{# <|think|> <|content|> #}" + CHATML
INKLING = "{# <|content_thinking|> #}" + CHATML
APRIEL = "{# [BEGIN FINAL RESPONSE] #}" + CHATML
STEPS = "Here are my reasoning steps:\n"


@pytest.mark.parametrize(
    ("template", "written", "reasoning"),
    [
        (SOLAR, "<|think|>Sum.<|end|><|begin|>assistant<|content|>Four.<|end|>", "Sum."),
        (SOLAR, "<|content|>Four.<|end|>", ""),
        (
            INKLING,
            "<|message_model|><|content_thinking|>Sum.<|end_message|>"
            "<|message_model|><|content_text|>Four.<|end_message|>",
            "Sum.",
        ),
        (INKLING, "<|content_text|>Four.<|end_message|>", ""),
        (APRIEL, f"{STEPS}Sum.\n[BEGIN FINAL RESPONSE]\nFour.[END FINAL RESPONSE]", "Sum."),
        (APRIEL + STEPS + "{# #}", "Sum.\n[BEGIN FINAL RESPONSE]\nFour.", "Sum."),
    ],
)
def test_solar_inkling_and_apriel_reason_apart_from_the_answer(template, written, reasoning):
    vocabulary = ByteVocabulary(control=sorted(set(re.findall(r"<\|\w+\|>", written))))
    reply = start(PromptRenderer(vocabulary, template), vocabulary=vocabulary)
    assert read(reply, vocabulary.tokenize(written)) == (reasoning, "Four.")


def test_apriels_opening_words_are_only_words_from_another_model():
    assert read(start(), f"{STEPS}Sum.") == ("", f"{STEPS}Sum.")
