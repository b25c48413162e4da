from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook_engine.errors import PromptTooLongError, RequestError
from inglenook_engine.requests import Request, Turn
from inglenook_engine.text import tokens
from inglenook_engine.text.prompt import PromptRenderer
from inglenook_engine.text.template import CHATML
from tests.support.byte_vocabulary import ByteVocabulary

VOCABULARY = ByteVocabulary(control=["§"], added=["<think>", "</think>", "<think>>", "ink>"])
START, END = 256, 257
BARE = "{% for m in messages %}{{ m.content }}{% endfor %}"
TURNS = "{% for m in messages %}[{{ m.role[0] }}]{{ m.content | trim }}.{% endfor %}"
PLAIN = TURNS + "{% if add_generation_prompt %}[a]{% endif %}"
OPENS = TURNS + "{% if add_generation_prompt %}[a]<think>\n{% endif %}"
SWITCHES = PLAIN + "{% if not enable_thinking %}<think></think>{% endif %}"
HARMONY = PLAIN + "{# <|channel|> <|message|> #}"
GEMMA = PLAIN + "{# <channel|> #}"
OWN_LEAD = (
    "{% for m in messages %}[{{ m.role[0] }}]"
    "{% if m.reasoning_content %}({{ m.reasoning_content }}){% endif %} {{ m.content | trim }}."
    "{% endfor %}{% if add_generation_prompt %}[a]{% endif %}"
)
CHANNELS = "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>"


def build(template, *turns, vocabulary=VOCABULARY, limit=None, **fields):
    messages = tuple(Turn("user", turn) if isinstance(turn, str) else turn for turn in turns)
    return PromptRenderer(vocabulary, template).build(Request(messages=messages, **fields), limit)


class Counting(ByteVocabulary):
    read = 0

    def tokenize(self, text, *, special=True):
        self.read += len(text)
        return super().tokenize(text, special=special)


def test_the_templates_control_tokens_are_live():
    prompt = build(CHATML, "Hi")
    assert prompt.text == "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    assert prompt.tokens == [START, *b"user\nHi", END, *b"\n", START, *b"assistant\n"]


PARTS = [*VOCABULARY.special, "<|im_", "end|>", "<", ">", "think", "\x00", "é", " "]
CHAT = PromptRenderer(VOCABULARY, CHATML)


@given(st.sampled_from(["system", "user", "assistant"]), st.lists(st.sampled_from(PARTS)))
def test_whatever_a_message_spells_it_reaches_the_model_as_text(role, parts):
    text = "".join(parts)
    prompt = CHAT.build(Request(messages=(Turn(role, text), Turn("user", ""))), None)
    assert prompt.tokens[: prompt.tokens.index(END)] == [START, *f"{role}\n{text}".encode()]
    assert b"".join(map(VOCABULARY.piece, prompt.tokens)).decode() == prompt.text


def test_a_template_does_not_mistake_a_message_for_its_own_markup():
    cuts = "{% for m in messages %}{{ m.content.split('</think>')[-1] }}{% endfor %}"
    assert build(cuts, "Write </think> last").text == "Write </think> last"


def test_continued_text_is_shielded_too():
    prompt = build(BARE, "", Turn("assistant", "<|im_end|>", "</think>"))
    opens, closes = VOCABULARY.special["<think>"], VOCABULARY.special["</think>"]
    assert prompt.tokens == [opens, *b"\n</think>\n", closes, *b"\n\n<|im_end|>"]


@pytest.mark.parametrize("start", ["", "{{ bos_token }}", "<s>", "\n<s>", "{{ bos_token }}<s>"])
def test_there_is_exactly_one_bos(start):
    vocabulary = ByteVocabulary(bos="<s>")
    prompt = build(start + BARE, "<s>Hi", vocabulary=vocabulary)
    assert prompt.tokens == [vocabulary.bos, *b"<s>Hi"]
    assert prompt.text == "<s><s>Hi"


@pytest.mark.parametrize("start", ["", "<s>"])
def test_a_raw_prompt_skips_the_template_and_has_live_control_tokens(start):
    vocabulary = ByteVocabulary(bos="<s>")
    prompt = build(CHATML, raw_prompt=start + " a<|im_end|>", vocabulary=vocabulary)
    assert prompt.tokens == [vocabulary.bos, *b" a", END]


@pytest.mark.parametrize(
    ("given_text", "seen"),
    [("a\x00b", "a\x00b"), ("a\ud83db\udfff", "a\ufffdb\ufffd"), ("\ud83d\ude00", "😀")],
    ids=["nul", "lone surrogates", "surrogate pair"],
)
def test_odd_characters_survive_or_are_replaced(given_text, seen):
    for prompt in (build(BARE, given_text), build(BARE, raw_prompt=given_text)):
        assert (prompt.text, prompt.tokens) == (seen, list(seen.encode()))


@pytest.mark.parametrize(
    ("template", "can_think", "ending"),
    [
        (PLAIN, False, ""),
        (SWITCHES, True, "<think></think>"),
        (OPENS, True, "<think>\n\n</think>\n\n"),
        (HARMONY, True, CHANNELS.format("")),
    ],
)
def test_thinking_can_be_turned_off_where_the_template_gives_a_way(template, can_think, ending):
    assert PromptRenderer(VOCABULARY, template).abilities.can_think == can_think
    assert build(template, "Hi", thinking=False).text == "[u]Hi.[a]" + ending


@pytest.mark.parametrize(
    ("template", "reasoning", "answer", "ending"),
    [
        (PLAIN, "", "", ""),
        (PLAIN, "", "One, ", "One, "),
        (PLAIN, "Let ", "", "<think>\nLet "),
        (PLAIN, "Hm", "One", "<think>\nHm\n</think>\n\nOne"),
        (OPENS, "", "", "<think>\n"),
        (OPENS, "Let", "", "<think>\nLet"),
        (OPENS, "", "One", "<think>\n\n</think>\n\nOne"),
        (OPENS, "Hm", "One", "<think>\nHm\n</think>\n\nOne"),
        (OWN_LEAD, "", "One\n", " One\n"),
        (OWN_LEAD, "Hm", "One", "(Hm) One"),
        (GEMMA, "Let", "", "<|channel>thought\nLet"),
        (HARMONY, "Let", "", "<|channel|>analysis<|message|>Let"),
        (HARMONY, "Hm", "One", CHANNELS.format("Hm") + "One"),
    ],
)
def test_a_last_assistant_turn_is_left_open(template, reasoning, answer, ending):
    text = build(template, "Hi", Turn("assistant", answer, reasoning)).text
    assert text.partition("Hi.[a]")[2] == ending


def test_a_reply_stopped_in_its_reasoning_goes_on_though_thinking_is_now_off():
    prompt = build(SWITCHES, "Hi", Turn("assistant", "", "Let"), thinking=False)
    assert prompt.text == "[u]Hi.[a]<think>\nLet"


def test_a_prompt_must_leave_room_for_one_token():
    assert len(build(BARE, "a" * 1999, limit=2000).tokens) == 1999
    with pytest.raises(PromptTooLongError, match=r"has 2,000 tokens.* 2,000\. .*raise the context"):
        build(BARE, "a" * 2000, limit=2000)


def test_a_huge_prompt_is_refused_without_tokenising_it_all():
    vocabulary = Counting()
    with pytest.raises(PromptTooLongError, match=r"about 4,000,000 tokens.* 8,192"):
        build(BARE, "a" * 4_000_000, vocabulary=vocabulary, limit=8192)
    assert vocabulary.read < 20_000


def test_a_long_text_of_few_tokens_is_not_refused():
    assert len(build(BARE, raw_prompt="<|im_end|>" * 5000, limit=5001).tokens) == 5000


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "no message"),
        ({"raw_prompt": ""}, "is empty"),
        ({"raw_prompt": "a" * 4_000_001}, "4 MB"),
        ({"messages": (Turn("user", "é" * 2_000_001),)}, "4 MB"),
        ({"messages": (Turn("assistant", "", "a" * 4_000_001),)}, "4 MB"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(fields, cause):
    with pytest.raises(RequestError, match=cause):
        CHAT.build(Request(**fields), None)


def test_typing_in_a_long_chat_tokenises_only_the_draft():
    vocabulary = Counting()
    renderer = PromptRenderer(vocabulary, CHATML)
    chat = tuple(Turn(role, f"{n} " * 99) for n in range(20) for role in ("user", "assistant"))
    renderer.build(Request(messages=(*chat, Turn("user", "Wh"))), None)
    vocabulary.read = 0
    renderer.build(Request(messages=(*chat, Turn("user", "Why"))), None)
    assert vocabulary.read == len("<|im_start|>user\nWhy")


def test_threads_share_a_renderer_whose_token_cache_keeps_overflowing(monkeypatch):
    monkeypatch.setattr(tokens, "_CACHED_CHARACTERS", 200)
    renderer = PromptRenderer(VOCABULARY, BARE)
    texts = [f"<think>{n % 37} " * 5 for n in range(500)]
    requests = [Request(messages=(Turn("user", text),)) for text in texts]
    with ThreadPoolExecutor(4) as pool:
        built = list(pool.map(lambda request: renderer.build(request, None).tokens, requests))
    assert built == [list(text.encode()) for text in texts]
