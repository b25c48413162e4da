"""A field that is added to `Turn` reaches the template and a remote server."""

import pytest

from inglenook_engine import Request, Turn
from inglenook_engine.text.prompt import PromptRenderer
from inglenook_engine.transports.remote_reply import body_of
from tests.support.byte_vocabulary import ByteVocabulary

TEMPLATE = "{% for m in messages %}[{{ m.role }}:{{ m.name }}]{{ m.content }}{% endfor %}"
NO_SYSTEM = "{{ raise_exception('no') if messages[0].role == 'system' }}" + TEMPLATE


class NamedTurn(Turn, frozen=True):
    name: str = ""


@pytest.mark.parametrize(
    ("template", "turns", "expected"),
    [
        (TEMPLATE, [NamedTurn("user", "Hi", name="a")], "[user:a]Hi"),
        (NO_SYSTEM, [NamedTurn("system", "S", name="a"), Turn("user", "Hi")], "[user:a]S\n\nHi"),
        (
            TEMPLATE,
            [Turn("user", "Hi"), NamedTurn("assistant", "He", name="a")],
            "[user:]Hi[assistant:a]He",
        ),
    ],
    ids=["plain", "merged", "continued"],
)
def test_a_new_field_reaches_the_template(template, turns, expected):
    renderer = PromptRenderer(ByteVocabulary(), template)
    assert renderer.build(Request(messages=tuple(turns)), None).text == expected


def test_a_new_field_is_sent_to_a_remote_server_only_when_it_is_set():
    request = Request(messages=(NamedTurn("system", ""), NamedTurn("user", "Hi", name="a")))
    assert body_of(request, "model")["messages"] == [
        {"role": "system", "content": ""},
        {"role": "user", "content": "Hi", "name": "a"},
    ]
