import compileall
import gc
import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

import inglenook_engine.llama  # noqa: F401 (it bounds OpenMP before any test imports llama_cpp)

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

pytest_plugins = [
    "tests.support.hub_standin",
    "tests.support.real_models",
    "tests.support.scripted_app",
]

LOOPS = []
"""Kept to the end: a loop owns Qt timers, and a worker thread may hold its last reference."""


def qasync_loop():
    from PySide6.QtWidgets import QApplication
    from qasync import QEventLoop

    LOOPS.append(QEventLoop(QApplication.instance() or QApplication([])))
    return LOOPS[-1]


def pytest_asyncio_loop_factories(config, item):
    import asyncio

    if "ui" in item.path.parts[-3:]:
        return {"qasync": qasync_loop}
    if item.get_closest_marker("both_loops"):
        return {"asyncio": asyncio.new_event_loop, "qasync": qasync_loop}
    return {"asyncio": asyncio.new_event_loop}


def pytest_configure(config):
    # A shell's background job ignores Ctrl+C, and so would the commands that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "both_loops: run on plain asyncio and on qasync")
    config.addinivalue_line("markers", "gpu: needs an engine built for a GPU, and such a device")


@pytest.hookimpl(wrapper=True)
def pytest_collection(session):
    # Many containers set PYTHONDONTWRITEBYTECODE. Each of the hundreds of processes that the tests
    # start would then compile our source again, and each run would compile every test.
    sys.dont_write_bytecode = False
    for folder in ("app", "engine", "tests/support"):
        compileall.compile_dir(session.config.rootpath / folder, quiet=2)
    gc.disable()
    try:
        return (yield)
    finally:
        # What has been imported stays to the end, so later collections need not walk through it.
        gc.collect()
        gc.freeze()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "inglenook hôme"
    monkeypatch.setenv("INGLENOOK_HOME", str(folder))
    monkeypatch.setenv("INGLENOOK_OTHER_APPS", "0")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    return folder


@pytest.fixture(autouse=True)
def collect_on_this_thread():
    """As in the app: a Qt object that a worker thread collects takes the process with it."""
    gc.disable()
    gc.collect(1)
