"""Time the transcript: streaming a long reply, drawing a huge one, and opening a long chat.

python -m benchmarks.transcript [--characters N] [--messages N] [--seconds S]

A turn is one pass of the event loop, and the cost is that of one token. Both are measured in the
GUI thread's CPU time.
"""

import argparse
import itertools
import random
import statistics
import time

from msgspec.structs import replace
from PySide6.QtCore import QAbstractEventDispatcher, QEvent, QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from inglenook.chats.records import Activity, Message, plain_steps
from inglenook.ui.startup.garbage_collection import collecting_between_events
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.message_text import MessageText
from inglenook.ui.transcript.view import Transcript

TOKENS_PER_SECOND = 200
CHARACTERS_PER_TOKEN = 4
WORDS = ["the", "model", "reads", "a", "long", "prompt", "and", "writes", "its", "reply", "slowly"]


def sentence(number):
    words = random.Random(number).choices(WORDS, k=12)
    return f"{' '.join(words).capitalize()} **{words[0]}** and `item_{number}`. "


SHAPES = {
    "prose": ("", lambda n: sentence(n) + ("\n\n" if n % 4 == 3 else "")),
    "one code block": (
        "```python\n",
        lambda n: f'def step_{n}(x):\n    """Add {n}."""\n    return x + {n}  # so\n\n',
    ),
    "one paragraph": ("", sentence),
    "one list": ("", lambda n: f"{n + 1}. {sentence(n)}\n"),
    "one table": ("| n | text |\n|--|--|\n", lambda n: f"| {n} | {sentence(n)}|\n"),
    "a wide table": (
        "| n " * 8 + "|\n" + "|--" * 8 + "|\n",
        lambda n: "".join(f"| {n * 7919 * column:,} ms " for column in range(8)) + "|\n",
    ),
}
HUGE = {
    "a table of 1,000 rows": SHAPES["one table"],
    "1,000 wide rows": SHAPES["a wide table"],
    "1,000 fences": ("", lambda n: f"```python\nx = {n}\n```\n\n"),
    "1,000 paragraphs": ("", lambda n: f"{sentence(n)}\n\n"),
}


def written(shape, characters):
    text, part = SHAPES[shape]
    numbers = itertools.count()
    while len(text) < characters:
        text += part(next(numbers))
    return text


def message(number, text, role="assistant", state="complete"):
    return Message(
        id=str(number), parent=None, role=role, steps=plain_steps(text), created=0, state=state
    )


def wait(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1000), loop.quit)
    loop.exec()


def stream(transcript, shape, characters, seconds):
    """The turns, and the cost, while the reply grows to `characters` for `seconds`."""
    text = written(shape, characters)
    length = max(0, characters - round(seconds * TOKENS_PER_SECOND * CHARACTERS_PER_TOKEN))
    reply = message(f"{shape}{characters}", text[:length], state="writing")
    transcript.show_messages([reply], activity=Activity("writing"))
    wait(1)
    loop, clock = QEventLoop(), []
    tokens = (characters - length) / CHARACTERS_PER_TOKEN

    def token():
        nonlocal length
        length += CHARACTERS_PER_TOKEN
        transcript.update_message(
            replace(reply, steps=plain_steps(text[:length])), Activity("writing")
        )
        if length >= characters:
            loop.quit()

    def end_turn():
        clock.append(time.thread_time())

    timer = QTimer(interval=1000 // TOKENS_PER_SECOND, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(token)
    dispatcher = QAbstractEventDispatcher.instance()
    dispatcher.aboutToBlock.connect(end_turn)
    timer.start()
    started = time.thread_time()
    loop.exec()
    cost = (time.thread_time() - started) / tokens
    timer.stop()
    dispatcher.aboutToBlock.disconnect(end_turn)
    return sorted(end - start for start, end in itertools.pairwise(clock)), cost


def settle(transcript, action):
    """Call `action`, and wait until all is drawn. Returns the longest turn."""
    clock = [time.thread_time()]
    action()
    while True:
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        clock.append(time.thread_time())
        if all(text.is_settled for text in transcript.findChildren(MessageText)):
            return max(end - start for start, end in itertools.pairwise(clock))
        QAbstractEventDispatcher.instance().processEvents(
            QEventLoop.ProcessEventsFlag.WaitForMoreEvents
        )
        clock.append(time.thread_time())


def draw_huge(transcript, theme, shape):
    """The longest turn as a huge reply is opened, its text enlarged, and its pane narrowed."""
    head, part = HUGE[shape]
    reply = message(shape, head + "".join(map(part, range(1000))))
    actions = (
        lambda: transcript.show_messages([reply]),
        lambda: theme.choose("system", 120),
        lambda: transcript.resize(600, 700),
    )
    longest = [settle(transcript, action) for action in actions]
    settle(transcript, lambda: transcript.show_messages([]))
    theme.choose("system")
    transcript.resize(900, 700)
    return longest


def draw_formulas(transcript, count):
    """The CPU time of all threads for a reply of `count` formulas, none of them seen before."""
    text = "".join(f"Take $x_{{{count + n}}}^2$ as it is.\n\n" for n in range(count))
    started = time.process_time()
    settle(transcript, lambda: transcript.show_messages([message(f"formulas{count}", text)]))
    return time.process_time() - started


def draw_deep_formula(transcript):
    text = "$$" + r"1+\cfrac{1}{" * 20 + "x" + "}" * 20 + "$$"
    started = time.process_time()
    settle(transcript, lambda: transcript.show_messages([message("deep", text)]))
    return time.process_time() - started


def open_chat(transcript, count):
    """The median time from handing over the messages until they are painted."""
    reply = written("prose", 600) + "\n\n" + written("one code block", 200) + "```"
    messages = [
        message(n, reply) if n % 2 else message(n, sentence(n), "user") for n in range(count)
    ]
    times = []
    for _ in range(15):
        transcript.show_messages([])
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        started = time.perf_counter()
        transcript.show_messages(messages)
        transcript.repaint()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main():
    parser = argparse.ArgumentParser(
        description="Time streaming into a transcript, and opening one."
    )
    parser.add_argument("--characters", type=int, default=30_000)
    parser.add_argument("--messages", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=3)
    options = parser.parse_args()
    app = QApplication([])
    theme = Theme(app)
    transcript = Transcript(theme)
    transcript.resize(900, 700)
    transcript.show()
    with collecting_between_events():
        print(
            f"Streaming {TOKENS_PER_SECOND} tokens a second, to {options.characters:,} characters"
        )
        print(
            f"{'':16}{'99% of turns':>14}{'longest':>11}{'cost':>11}{'at a tenth':>12}{'ratio':>7}"
        )
        for shape in SHAPES:
            _, small = stream(transcript, shape, options.characters // 10, options.seconds)
            turns, cost = stream(transcript, shape, options.characters, options.seconds)
            slow, longest = turns[len(turns) * 99 // 100] * 1000, turns[-1] * 1000
            print(
                f"{shape:16}{slow:11.1f} ms{longest:8.1f} ms"
                f"{cost * 1000:8.2f} ms{small * 1000:9.2f} ms{cost / small:7.2f}"
            )
        print(f"{'The longest turn':24}{'opening':>10}{'larger text':>14}{'narrower':>14}")
        for shape in HUGE:
            longest = draw_huge(transcript, theme, shape)
            print(f"{shape:20}" + "".join(f"{turn * 1000:11.0f} ms" for turn in longest))
        _, few, many = (draw_formulas(transcript, count) for count in (10, 100, 1000))
        print(f"1,000 formulas: {many:.2f} s, {many / few:.1f} times the cost of 100")
        print(f"A formula 20 levels deep: {draw_deep_formula(transcript) * 1000:.0f} ms")
        counts = (50, options.messages // 10, options.messages)
        times = [open_chat(transcript, count) for count in counts]
        for count, took in zip(counts, times, strict=True):
            print(f"Opening {count:,} messages: {took * 1000:.1f} ms, {took / times[0]:.2f} times")


if __name__ == "__main__":
    main()
