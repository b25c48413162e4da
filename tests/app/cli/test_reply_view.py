"""A reply that is drawn piece by piece ends up on the screen whole, once."""

import io
import re

import pyte
import pytest

from inglenook.chats.records import Message, ReasoningStep, TextStep
from inglenook.cli.chatting.reply_view import ReplyView
from inglenook.cli.terminal import plain_console

WORDS = [f"w{number}x" for number in range(600)]


def table(columns, rows):
    cells = [WORDS[row * columns :][:columns] for row in range(rows)]
    lines = [cells[0], ["---"] * columns, *cells[1:]]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


REPLIES = {
    "a paragraph taller than the screen": ". ".join(WORDS),
    "nested lists": "".join(f"{'  ' * (n % 4)}- {word}\n" for n, word in enumerate(WORDS[:40])),
    "a loose list": "".join(f"1. {a}\n\n   > {b}\n\n" for a, b in [WORDS[:2], WORDS[2:4]]),
    "long code": "```py\n" + "".join(f"{word} = 1\n" for word in WORDS[:60]) + "```\nw99x",
    "an open fence": "```\n" + " ".join(WORDS[:90]),
    "a tall table": table(3, 30),
    "a wide table": table(12, 3),
    "a table with a cell too many": "| w1x | w2x |\n|--|--|\n| w3x | w4x | w5x |\n",
    "a late table": "w1x\n\nw2x | w3x\n--- | ---\nw4x | w5x\n\nw6x",
    "links and tags": "[w1x](https://w2x.example) <b>w3x</b> [red]w4x[/red] ![w5x](w6x) $w7x^2$",
    "a fold": "<details><summary>w1x</summary>\n\nw2x\n</details>\n\n[^w3x]: w4x",
    "wide characters": "漢字" * 60 + " w1x\r\nw2x",
}


def drawn(states):
    """What a terminal of 40 by 8 holds after a frame for each state, and all that it was sent."""
    console = plain_console(
        file=io.StringIO(), force_terminal=True, width=40, height=8, _environ={"TERM": "xterm"}
    )
    view = ReplyView(console)
    for steps in states:
        view.take(Message(id="1", parent=None, role="assistant", created=0, steps=steps))
        view.draw("Writing")
    view.close()
    screen, sent = pyte.HistoryScreen(40, 8, history=10_000), console.file.getvalue()
    pyte.Stream(screen).feed(sent.replace("\n", "\r\n"))
    above = ["".join(line[x].data for x in range(40)) for line in screen.history.top]
    return "\n".join(line.rstrip() for line in (*above, *screen.display)).rstrip(), sent


def whole(text):
    return drawn([(TextStep(text),)])[0]


@pytest.mark.parametrize("name", REPLIES)
def test_streaming_leaves_the_same_screen_as_printing_and_every_word(name):
    text = REPLIES[name]
    ends = [*range(1, len(text), len(text) // 25 or 1), len(text)]
    shown, _ = drawn((TextStep(text[:end]),) for end in ends)
    assert shown == whole(text)
    found = re.findall(r"w\d+x", shown.replace("\n", ""))
    assert [*dict.fromkeys(sorted(found))] == sorted(re.findall(r"w\d+x", text))
    assert shown.count("漢") == text.count("漢")


@pytest.mark.parametrize(
    "form",
    ["{}", "# {}", "```{}\n{}", "|{}|\n|-|\n|{}|", '[a](https://a.example/{} "{}")', "$${}$$"],
)
def test_no_control_character_is_sent_from_any_part_of_a_reply(form):
    text = form.replace("{}", "\x1b]8;;x\x07\x9b\x08&#27;]8;&#7;")
    _, sent = drawn([(ReasoningStep(text),), (ReasoningStep(text), TextStep(text))])
    assert not re.search("\x1b]|[\x07\x08\x9b]", sent)


def test_markup_is_drawn_and_what_cannot_be_is_spelled_out():
    text = "## Hi\n\n1. **a** x<sup>2</sup>[^1]\n   - [b](https://b.example)\n\n> c"
    assert whole(text) == "Hi\n\n1. a x^(2)[1]\n    ◦ b (https://b.example)\n\n│ c"


def test_an_answer_that_turns_out_to_be_reasoning_costs_none_of_the_real_answer():
    shown, _ = drawn([(TextStep("Let me think"),), (ReasoningStep("Let me think"), TextStep("42"))])
    assert shown.endswith("Let me think\n\n42")
