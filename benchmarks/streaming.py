"""What the whole window takes from the model's cores while a reply streams.

python -m benchmarks.streaming [SECONDS]        needs a display, as benchmarks.launch does

A scripted model in a helper process writes about 35 tokens a second. The figure is this process's
CPU time, on all its threads, over the time that passed.
"""

import asyncio
import os
import re
import sys
import tempfile
import time
from contextlib import asynccontextmanager

from qasync import QEventLoop

from benchmarks.transcript import written
from inglenook.services import open_services
from inglenook.ui.startup.app import application
from inglenook.ui.startup.garbage_collection import collecting_between_events
from inglenook.ui.startup.window_frame import FIRST_SIZE, WindowFrame
from inglenook.ui.style.theme import Theme
from inglenook.ui.window.main_view import MainView
from inglenook_engine.options import LiveSettings
from tests.support.scripted_app import ScriptedMachine, add_scripted_models

TOKENS_PER_SECOND = 35
SETTLE_SECONDS = 4
SHAPES = {"prose": "prose", "code": "one code block"}


@asynccontextmanager
async def opened_window(app, model, machine=None):
    async with open_services(machine) as services:
        services.settings.change(write_titles=False)
        theme = Theme(app)
        frame = WindowFrame(theme, services.settings.value, services.folders.data)
        frame.resize(FIRST_SIZE)  # The same on every screen, so that figures compare.
        await frame.appear()
        window = MainView(services, theme, frame)
        await window.start(model)
        yield window
        await window.shut_down()
        await frame.leave()


def run_in_new_home(measure, *arguments):
    with tempfile.TemporaryDirectory() as home:
        os.environ["INGLENOOK_HOME"] = home
        app = application()
        with collecting_between_events(), asyncio.Runner(loop_factory=QEventLoop) as runner:
            runner.run(measure(app, *arguments))


async def share_of_a_core(seconds):
    started, used = time.perf_counter(), time.process_time()
    await asyncio.sleep(seconds)
    return (time.process_time() - used) / (time.perf_counter() - started)


def say(script, text):
    """Have the script write `text` in tokens of a real model's length."""
    parts = re.findall(r"\s*[A-Za-z]{1,6}|\s*\S", text)
    tokens = {part: token for token, part in enumerate(dict.fromkeys(parts))}
    script.pieces = {token: part.encode() for part, token in tokens.items()}
    script.reply = "".join(chr(tokens[part]) for part in parts)
    script.token_seconds = 1 / TOKENS_PER_SECOND


async def measure(app, seconds):
    add_scripted_models(*SHAPES)
    machine = ScriptedMachine()
    machine.transport = "process"
    async with opened_window(app, None, machine) as window:
        services = window.shell.services
        # A right guess would bring several tokens at once.
        services.settings.change(engine=LiveSettings(speculate=False))
        for model, shape in SHAPES.items():
            say(machine.scripts[model], written(shape, 20_000))
            window.chats.new(model)
            conversation = window.panes.active.conversation
            await conversation.send("Write.")
            await asyncio.sleep(SETTLE_SECONDS)
            share = await share_of_a_core(seconds)
            conversation.stop()
            await conversation.finished()
            speed = conversation.branch[-1].report.tokens_per_second
            print(f"{shape:16}{share:6.1%} of a core at {speed:.0f} tokens a second")


if __name__ == "__main__":
    run_in_new_home(measure, float(sys.argv[1]) if sys.argv[1:] else 15)
