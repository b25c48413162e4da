import pytest

from inglenook_engine.errors import RequestError
from inglenook_engine.requests import Turn
from inglenook_engine.text.template import ChatTemplate

ROLES = {"s": "system", "u": "user", "a": "assistant"}
SHOW = "{{ m.role[0] }}:{{ m.content }} "
REFUSE = "{{ raise_exception('Not so') }}"


def each_turn(body):
    return "{% for m in messages %}" + body + "{% endfor %}"


def unless(condition, otherwise=""):
    return each_turn(f"{{% if {condition} %}}{otherwise}{{% else %}}{SHOW}{{% endif %}}")


ANYTHING = each_turn(SHOW)
FORBIDS_SYSTEM = unless("m.role == 'system'", REFUSE)
DROPS_SYSTEM = unless("m.role == 'system'")
DROPS_LATER_SYSTEM = unless("m.role == 'system' and not loop.first")
ALTERNATES = unless("m.role != ['user', 'assistant'][loop.index0 % 2]", REFUSE)


def render(source, chat):
    turns = [Turn(ROLES[word[0]], word[2:]) for word in chat.split()]
    return ChatTemplate(source, "", "").render(turns, thinking=True).replace("\n\n", "+").strip()


@pytest.mark.parametrize(
    ("source", "chat", "expected"),
    [
        (ANYTHING, "a:1 s:2 u:3 u:4", "a:1 s:2 u:3 u:4"),
        (ANYTHING, "s:1", "s:1 u:"),
        (FORBIDS_SYSTEM, "s:1 u:2 a:3 u:4", "u:1+2 a:3 u:4"),
        (DROPS_SYSTEM, "s:1 s:2 u:3 u:4", "u:1+2+3 u:4"),
        (DROPS_LATER_SYSTEM, "s:1 s:2 u:3", "s:1+2 u:3"),
        (DROPS_LATER_SYSTEM, "s:1 u:2 a:3 s:4 u:5", "s:1 u:2 a:3 u:4+5"),
        (DROPS_LATER_SYSTEM, "u:1 s:2", "u:1+2"),
        (ALTERNATES, "u:1 u:2 a:3 a:4 u:5", "u:1+2 a:3+4 u:5"),
        (ALTERNATES, "a:1 u:2", "u: a:1 u:2"),
        (ALTERNATES, "s:1 a:2 s:3 u:4", "u:1 a:2 u:3+4"),
    ],
)
def test_turns_are_reshaped_only_as_far_as_the_template_demands(source, chat, expected):
    assert render(source, chat) == expected


@pytest.mark.parametrize(
    ("source", "note"),
    [
        (None, "has no chat template"),
        (" \n", "has no chat template"),
        ("{% for m in %}", "Expected an expression"),
        (REFUSE, "Not so"),
        ("{{ 'a' * 10**12 }}", "too much text"),
        ("chatml", "leaves the message out"),
    ],
)
def test_chatml_stands_in_for_a_template_that_is_missing_or_broken(source, note):
    (said,) = ChatTemplate(source, "", "").notes
    assert note in said
    assert "ChatML" in said
    assert render(source, "u:Hi") == "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant"


def test_only_a_template_that_needs_help_has_a_note():
    assert ChatTemplate(ANYTHING, "", "").notes == ()
    assert "no system turn" in ChatTemplate(DROPS_SYSTEM, "", "").notes[0]


def test_a_template_that_fails_on_one_chat_fails_that_request():
    with pytest.raises(RequestError, match=r"template failed on this chat \(Not so\)"):
        render(unless("m.content == 'bad'", REFUSE), "u:bad")


def test_earlier_reasoning_is_offered_under_both_of_its_usual_names():
    template = ChatTemplate(each_turn("{{m.reasoning_content}}{{m.thinking}}{{m.content}}"), "", "")
    assert (
        template.render([Turn("assistant", "a", "R"), Turn("user", "u")], thinking=True) == "RRau"
    )
