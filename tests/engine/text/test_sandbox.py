import pytest
from jinja2 import TemplateError

from inglenook_engine.text import sandbox
from inglenook_engine.text.sandbox import SandboxedTemplate

MESSAGES = [{"role": "user", "content": " é<b> "}, {"role": "assistant", "content": "b"}]


def render(source):
    return SandboxedTemplate(source).render(0, {"messages": MESSAGES})


def doubled(start, step):
    return (
        f"{{% set n = namespace(v={start}) %}}"
        f"{{% for _ in range(64) %}}{{% set n.v = {step} %}}{{% endfor %}}"
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("  {% if true %}\na\n  {% endif %}\nb", "a\nb"),
        ("{{ messages[0] | tojson }}", '{"role": "user", "content": " é<b> "}'),
        ("{{ {'b': 1, 'a': 2} | tojson(sort_keys=true, separators=(',', ':')) }}", '{"a":2,"b":1}'),
        ("{{ ('[1]' | from_json)[0] + 2 ** 3 * 2 % 7 }}", "3"),
        (
            "{% for m in messages %}{{ loop.length }}{{ loop.last }}{% break %}{% endfor %}",
            "2False",
        ),
        ("{% for m in messages if m.role != 'user' %}{{ loop.index }}{% endfor %}", "1"),
        ("{% generation %}a{% endgeneration %}", "a"),
        ("{{ messages | map(attribute='role') | join('-') ~ 1 }}", "user-assistant1"),
        ("{{ (messages | selectattr('role', 'eq', 'user') | first).content | trim }}", "é<b>"),
        ("{{ ', '.join('a b'.replace('a', 'c').split()[::-1]) }}", "b, c"),
        ("{{ '{}:{x}'.format(1, x=2) }} {{ '%02d' % 3 }} {{ '=' * 3 }}", "1:2 03 ==="),
        ("{% set a, b = 1, 2 %}{% macro f(x) %}{{ x }}{% endmacro %}{{ f(b) | indent(2) }}", "2"),
        ("{{ strftime_now('%Y') | length }} {{ tools is defined }}", "4 False"),
    ],
)
def test_what_chat_templates_use_works(source, expected):
    assert render(source) == expected


@pytest.mark.parametrize(
    "source",
    [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% set s = 'a' * 99999 %}{% for a in s %}{% for b in s if 0 %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{% if n %}{% set _ = f(n-1) %}{% set _ = f(n-1) %}{% endif %}"
        "{% endmacro %}{{ f(60) }}",
        "{{ range(99999) | select('in', range(99999) | list) | list | length }}",
    ],
)
def test_a_template_that_would_run_for_hours_is_stopped(source, monkeypatch):
    template = SandboxedTemplate(source)
    monkeypatch.setattr(sandbox, "SECONDS", 0.05)
    with pytest.raises(TemplateError, match="takes too long"):
        template.render(0, {})


@pytest.mark.parametrize(
    "source",
    [
        "{{ 'a' * 10**12 }}",
        "{{ 10**12 * [1] }}",
        "{{ ['a' * 99999] * 99999 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ ('f' * 99999) | int(base=16) }}",
        "{% for _ in range(10**9) %}{% endfor %}",
        "{% for _ in range(99999) %}" + "text" * 100 + "{% endfor %}",
        "{% set s %}{% for _ in range(99999) %}{{ 'a' * 99999 }}{% endfor %}{% endset %}",
        doubled("'a'", "n.v + n.v"),
        doubled("'a'", "n.v ~ n.v"),
        doubled("'a'", "[n.v, n.v]"),
        doubled("'a'", "dict(a=n.v, b=n.v)"),
        doubled("'\\\\'", "n.v | tojson"),
        doubled("3", "n.v * n.v"),
        "{{ ('a' * 99999).replace('a', 'b' * 99999) }}",
        "{{ ('a' * 99999) | replace('', 'b' * 99999) }}",
        "{{ ('a' * 99999).join('b' * 99999) }}",
        "{{ range(99999) | join('b' * 99999) }}",
        "{{ ('a' * 99999) | map('replace', 'a', 'b' * 99999) | list }}",
        "{{ 'a\nb' | indent(10**12) }}",
        "{{ [1] | tojson(indent=10**12) }}",
        "{{ '%99999999999d' % 1 }}",
        "{{ '%*d' | format(10**12, 1) }}",
        "{{ '{:{}}'.format(1, 10**12) }}",
        "{{ ('a' * 400000).rfind('ab' + 'a' * 200000) }}",
        "a" * 200_001,
    ],
    ids=lambda source: source[:80],
)
def test_a_template_cannot_fill_the_memory(source):
    with pytest.raises(TemplateError, match=r"too (much|large|big)|longer than"):
        render(source)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ namespace().__class__.__mro__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ 'a'.ljust(10**12) }}", "unsafe"),
        ("{{ 'a' | center(10**12) }}", "No filter"),
        ("{{ lipsum(10**9) }}", "undefined"),
        ("{% include 'other' %}", "no loader"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{% if %}", "Expected an expression"),
        ("{{ raise_exception('Two\nlines.') }}", "^Two lines$"),
    ],
)
def test_any_other_fault_is_a_template_error_of_one_line(source, cause):
    with pytest.raises(TemplateError, match=cause):
        render(source)
