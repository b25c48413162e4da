"""Forks the app, kills it at a moment in its work, and waits for its helper processes to end."""

import ctypes
import os
import select
import signal
import tempfile
import time
import traceback
from contextlib import suppress
from typing import NamedTuple

import psutil

from benchmarks.kills.work import Life, live

PATIENCE = 60
HELPER_SECONDS = 10
"""A tool server gets two seconds to end by itself. The rest is for a busy machine."""
_PR_SET_CHILD_SUBREAPER = 36


class Kill(NamedTuple):
    finished_in: float | None
    """How long the work took, if it had ended before the kill."""
    faults: list[str]


def run_and_kill(work, history, chance, after):
    """Kill the app `after` seconds into its work, or as soon as that ends."""
    # The app's orphans become this process's children, so none can go unseen.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    listening, signals = os.pipe()
    if not (app := os.fork()):
        _be_the_app(work, history, chance, signals)
    os.close(signals)
    with os.fdopen(listening, "rb", buffering=0) as pipe:
        heard, began = _next_signal(pipe, PATIENCE), time.monotonic()
        if heard:
            heard += _next_signal(pipe, after)
        os.kill(app, signal.SIGKILL)
        seconds, (_, status) = time.monotonic() - began, os.waitpid(app, 0)
        heard += _next_signal(pipe, 0)
    faults = _outliving_helpers()
    if os.waitstatus_to_exitcode(status) != -signal.SIGKILL or not heard:
        said = (history.folder / "output").read_text()[-1500:]
        faults.append(f"the app ended by itself, or never began its work: {said}")
    elif seconds >= PATIENCE:
        faults.append("the work never ended")
    return Kill(seconds if b">" in heard else None, faults)


def _be_the_app(work, history, chance, signals):
    try:
        output = os.open(history.folder / "output", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.environ["INGLENOOK_HOME"] = str(history.home)
        os.environ["TMPDIR"] = tempfile.tempdir = str(history.temporary)
        live(work, Life(history, chance, signals))
        time.sleep(PATIENCE)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _next_signal(pipe, seconds):
    return pipe.read(1) if select.select([pipe], [], [], seconds)[0] else b""


def _outliving_helpers():
    faults, deadline = [], time.monotonic() + HELPER_SECONDS
    with suppress(ChildProcessError):  # Raised once there is no child left.
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.005)
            if time.monotonic() > deadline:
                for child in psutil.Process().children():
                    with suppress(psutil.Error):
                        faults.append(f"a helper outlived the app: {' '.join(child.cmdline())}")
                        child.kill()
    return list(dict.fromkeys(faults))
