"""Tokens a second in the window, over `inglenook ask`, for the same greedy reply.

python -m benchmarks.window MODEL.gguf [TOKENS]      needs a display, as benchmarks.launch does

Each is timed where the user sees it, from the first text to the last: on standard output, and in
the chat that the window is drawing.
"""

import asyncio
import statistics
import subprocess
import sys
import time

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from benchmarks.streaming import opened_window, run_in_new_home
from inglenook.chats.records import ChatSettings
from inglenook_engine.requests import Sampling

RUNS = 5
PROMPT = "Write a long guide to sorting in Python, with headings, lists and code."
ASK = [sys.executable, "-c", "from inglenook.cli.main import main; main()", "ask", PROMPT]


def ask(model, tokens):
    command = [*ASK, "--model", model, "--temperature", "0", "--max-tokens", str(tokens)]
    text, times = b"", []
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        while piece := process.stdout.read1():
            text += piece
            if piece.strip():
                times.append(time.perf_counter())
    return text.decode(), times[-1] - times[0]


async def chat(window, tokens):
    window.chats.new()
    pane, times = window.panes.active, []
    conversation = pane.conversation
    conversation.state.set_settings(
        ChatSettings(sampling=Sampling(temperature=0, max_tokens=tokens))
    )
    leave = conversation.state.watch(
        lambda: None,
        lambda reply: reply.text and reply.state == "writing" and times.append(time.perf_counter()),
    )
    pane.box.editor.set_text(PROMPT)
    QTest.keyClick(pane.box.editor, Qt.Key.Key_Return)
    await window.shell.critical_tasks.wait()
    await conversation.finished()
    leave()
    reply = conversation.branch[-1]
    return reply.text, times[-1] - times[0], reply.report.completion_tokens


async def measure(app, model, tokens):
    async with opened_window(app, model) as window:
        services = window.shell.services
        ratios = []
        for _ in range(RUNS):
            asked, ask_seconds = await asyncio.to_thread(ask, model, tokens)
            shown, seconds, written = await chat(window, tokens)
            # A fresh load each time, as `ask` has, with nothing remembered from the last reply.
            await services.chats.delete(window.panes.active.conversation.id)
            window.panes.active.open(services.chats.new(window.panes.active.conversation.model))
            await services.models.eject(window.panes.active.conversation.model)
            ratios.append(ask_seconds / seconds)
            print(
                f"window {written / seconds:6.1f} tok/s, ask {written / ask_seconds:6.1f} tok/s"
                + ("" if asked.strip() == shown.strip() else "  (the two replies differ)")
            )
        print(f"window over ask: {statistics.median(ratios):.3f} (median of {RUNS})")


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    model, tokens = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 400
    run_in_new_home(measure, model, tokens)


if __name__ == "__main__":
    main()
