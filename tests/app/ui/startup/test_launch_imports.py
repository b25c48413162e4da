"""What a launch leaves to be imported on first use."""

import subprocess
import sys

import pytest

LIBRARIES = """
    PIL chardet httpx2 huggingface_hub jinja2 keyring llama_cpp markdown_it mcp numpy
    psutil pydantic pydantic_monty pygments starlette structlog uvicorn ziamath
"""
FEATURES = """
    inglenook.documents.formats inglenook.models.hub.pull inglenook.server.routes
    inglenook.transfer.backup inglenook.transfer.export inglenook.transfer.importing.formats
    inglenook_engine.llama.loading inglenook_engine.weights.convert inglenook_engine.worker
"""
PAGES = """
    inglenook.ui.models.page inglenook.ui.panels.chat_settings inglenook.ui.projects.page
    inglenook.ui.settings.page inglenook.ui.tools.page inglenook.ui.transfer.import_page
"""


def printed_by(code):
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


@pytest.mark.parametrize(
    ("module", "also_unwanted"),
    [
        ("inglenook.ui.startup.app", "rich sqlite3 inglenook.services"),
        ("inglenook.ui.window.main_view", "rich"),
        ("inglenook.cli.ask", "PySide6"),
    ],
)
def test_a_launch_imports_no_heavy_library_and_no_unused_feature(module, also_unwanted):
    loaded = printed_by(f"import sys, inglenook.cli.main, {module}; print(*sys.modules)")
    assert module in loaded
    assert not loaded & set(f"{LIBRARIES} {FEATURES} {PAGES} {also_unwanted}".split())


def test_pyside_does_not_read_the_source_of_the_modules_that_the_window_imports():
    code = """
import linecache
from inglenook.ui.startup.quick_imports import speed_up_imports
speed_up_imports()
import inglenook.ui.startup.app
print(*linecache.cache)
"""
    assert not [path for path in printed_by(code) if path.endswith("window_frame.py")]
