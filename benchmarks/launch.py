"""Launch to a window that takes typing, over a bare PySide6 window, in time and in memory.

python -m benchmarks.launch        needs a display: use xvfb-run, or QT_QPA_PLATFORM=offscreen

Both programs are timed from outside, until their focused text field has been painted. Inglenook
takes typing before its chats are there, so the time until it is complete is given too. Memory is
read once the app has settled, with every chat listed and no model loaded.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import psutil

from benchmarks.history import fill

RUNS = 9
SETTLE_SECONDS = 1.5
IDLE_SECONDS = 10

ANNOUNCE = """
from PySide6.QtWidgets import QTextEdit

def announce_first_paint(editor):
    def paint(self, event):
        QTextEdit.paintEvent(self, event)
        if self.window().focusWidget() is self and not self.property("announced"):
            self.setProperty("announced", True)
            print(flush=True)
    editor.paintEvent = paint
"""
BARE = """
from PySide6.QtWidgets import QApplication, QMainWindow

class Editor(QTextEdit):
    pass

announce_first_paint(Editor)
app, window = QApplication([]), QMainWindow()
window.setCentralWidget(Editor())
window.centralWidget().setFocus()
window.resize(1120, 760)
window.show()
app.exec()
"""
INGLENOOK = """
from inglenook.cli.main import main
from inglenook.ui.widgets.editor import Editor

announce_first_paint(Editor)
main()
"""


def launch(program, home, idle=False):
    """Seconds to typing and to complete, resident megabytes, and per cent of a core when idle."""
    environment = os.environ | {"INGLENOOK_HOME": home}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-c", ANNOUNCE + program]
    started = time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        times = []
        for _ in range(2 if program is INGLENOOK else 1):
            if not process.stdout.readline():
                sys.exit("The window did not open.")
            times.append(time.perf_counter() - started)
        time.sleep(IDLE_SECONDS if idle else SETTLE_SECONDS)
        megabytes = process.memory_info().rss / 1e6
        busy = process.cpu_percent(IDLE_SECONDS) if idle else 0
        process.terminate()
    return times[0], times[-1], megabytes, busy


def main():
    for count in (1000, 10_000):
        with tempfile.TemporaryDirectory() as home:
            fill(home, count, 4)
            # Taken in turns, so that both meet the same machine. The first pair warms the disk.
            pairs = [(launch(BARE, home), launch(INGLENOOK, home)) for _ in range(RUNS + 1)][1:]
            bare, ours = (
                [statistics.median(figures) for figures in zip(*runs, strict=True)]
                for runs in zip(*pairs, strict=True)
            )
            print(f"{count:,} chats")
            names = ("takes typing, s", "complete, s", "memory, MB")
            for name, mine, base in zip(names, ours, bare, strict=False):
                print(f"  {name:16} {mine:7.2f} over {base:6.2f} = {mine / base:.2f}x")
            print(f"  idle             {launch(INGLENOOK, home, idle=True)[-1]:7.1f}% of a core")


if __name__ == "__main__":
    main()
