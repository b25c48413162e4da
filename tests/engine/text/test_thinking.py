"""How templates are told whether to reason, and how hard."""

import pytest

from inglenook_engine.errors import RequestError
from inglenook_engine.requests import EFFORTS, Request, Turn
from inglenook_engine.text.prompt import PromptRenderer
from inglenook_engine.text.reasoning_styles import GRANITE, MUSE, THINK
from inglenook_engine.text.template import CHATML
from tests.support.byte_vocabulary import ByteVocabulary
from tests.support.engine_source import source_files

HELLO = (Turn("user", "Hello"),)
ECHO = "{{ reasoning_effort | default('unset') }}"
STRICT = (
    "{% set e = thinking_effort | default('max') %}"
    "{% if e not in ['low', 'high', 'max'] %}{{ raise_exception('No') }}{% endif %}{{ e }}"
)
ONLY_MAX = "{{ 'max' if reasoning_effort == 'max' else 'plain' }}"


def renderer(template):
    return PromptRenderer(ByteVocabulary(), template)


def prompt(renderer, messages=HELLO, **fields):
    return renderer.build(Request(messages=messages, **fields), None)


@pytest.mark.parametrize(
    ("ending", "levels", "printed"),
    [
        (ECHO, "low medium high", "unset low low medium high high high"),
        (STRICT, "low high max", "max low low high high max max"),
        (ONLY_MAX, "medium max", "plain plain plain plain plain max max"),
        ("{# reasoning_effort #}x", "", "x x x x x x x"),
    ],
)
def test_a_level_that_a_template_lacks_becomes_its_nearest(ending, levels, printed):
    model = renderer(CHATML + ending)
    texts = [prompt(model, reasoning_effort=level).text for level in (None, *EFFORTS)]
    assert model.abilities.efforts == tuple(levels.split())
    assert [text.rpartition("\n")[2] for text in texts] == printed.split()


def test_a_continued_reply_keeps_its_effort():
    begun = (*HELLO, Turn("assistant", "One"))
    assert prompt(renderer(ECHO + CHATML), begun, reasoning_effort="low").text.startswith("low")


def test_a_word_that_is_no_level_is_refused():
    with pytest.raises(RequestError, match="'loud' is no reasoning effort"):
        prompt(renderer(CHATML + ECHO), reasoning_effort="loud")


@pytest.mark.parametrize(
    "is_on",
    [
        "thinking",
        "not disable_reasoning",
        "thinking_mode != 'disabled'",
        "thinking_budget != 0",
        "reasoning_effort != 'none'",
        "reasoning_effort | default('no_think') != 'no_think'",
    ],
)
def test_each_spelling_of_the_thinking_switch_works(is_on):
    model = renderer(CHATML + f"{{{{ 'on' if {is_on} else 'off' }}}}")
    assert model.abilities.can_think
    assert prompt(model).text.endswith("on")
    assert prompt(model, thinking=False).text.endswith("off")


@pytest.fixture(scope="module")
def published():
    """llama.cpp's collection of real templates, from the source distribution that set-up keeps."""
    sources = source_files("models/templates/*.jinja")
    return {name: renderer(source) for name, source in sources.items()}


LEVELS = {
    "IFM-K2-Horizon": "low medium high",
    "Kimi-K3": "low high max",
    "deepseek-ai-DeepSeek-V4": "medium max",
    "deepseek-ai-DeepSeek-V4-Flash-0731": "medium high max",
    "llm-jp-llm-jp-4.1-8b-thinking": "low medium high",
    "muse-glimmer": "low medium high",
    "muse-spark": "minimal low medium high",
    "openai-gpt-oss-120b": "low medium high",
    "tencent-Hy3": "low high",
    "thinkingmachines-Inkling": "minimal low medium high max",
    "thinkingmachines-Inkling-2-Small": "minimal low medium high xhigh",
    "upstage-Solar-Open-100B": "low high",
}


def test_published_templates_take_every_level_and_tell_their_own_apart(published):
    assert {
        name: " ".join(m.abilities.efforts) for name, m in published.items() if m.abilities.efforts
    } == LEVELS
    for name, levels in LEVELS.items():
        prompts = {prompt(published[name], reasoning_effort=level).text for level in EFFORTS}
        assert len(prompts) == len(levels.split()), name
    granite = published["ibm-granite-granite-3.3-2B-Instruct"]
    assert [prompt(granite, thinking=on).style for on in (True, False)] == [GRANITE, THINK]
    assert prompt(published["muse-glimmer"]).style == MUSE
    for name in ("ByteDance-Seed-OSS", "Kimi-K3", "MiniMax-M3", "muse-spark", "tencent-Hy3"):
        assert published[name].abilities.can_think, name
