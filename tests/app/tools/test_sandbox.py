import asyncio
import json

import psutil
import pytest

from inglenook.tools import sandbox
from inglenook.tools.sandbox import run_python
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("rent = 875; round(rent * 2 + rent * 19 / 31, 2)", "2286.29"),
        ("print('é')\r\nx = 'ü'; (x +\n '!')  # last", "é\nü!"),
        ("2 ** 100", "1267650600228229401496703205376"),
        ("from datetime import date\n(date(2027, 3, 1) - date(2027, 2, 1)).days", "28"),
        ("0", "0"),
        ("x = 1", "The code ran and printed nothing. Use print() to see a value."),
    ],
)
async def test_it_gives_what_is_printed_and_the_last_value(code, text):
    result = await run_python(code)
    assert (result.text, result.is_error) == (text, False)


async def test_every_module_that_the_description_names_can_be_imported():
    modules = sandbox.TOOL.description.partition("Modules: ")[2].rstrip(".")
    assert (await run_python(f"import {modules}\nmath.floor(2.5)")).text == "2"


async def test_an_error_shows_the_line_as_written_and_what_was_printed_before():
    result = await run_python("print('before')\n1 / 0")
    assert result.is_error
    assert "line 2, in <module>\n    1 / 0\nZeroDivisionError" in result.text
    assert result.text.endswith("before")
    assert "SyntaxError" in (await run_python("def")).text


async def test_it_has_no_files_network_programs_or_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "hunter2")
    (path := tmp_path / "note.txt").write_text("hunter2")
    for code in (
        f"open({str(path)!r}).read()",
        f"from pathlib import Path; Path({str(path)!r}).write_text('')",
        "import socket",
        "import subprocess",
        "import os; os.environ['SOME_KEY']",
    ):
        result = await run_python(code)
        assert result.is_error, code
        assert "hunter2" not in result.text
    assert path.read_text() == "hunter2"


async def test_a_call_knows_nothing_of_the_one_before():
    await run_python("kept = 1")
    assert "NameError" in (await run_python("kept")).text


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("while True: pass", "time limit"),
        ("import time\nwhile True: time.sleep(5)", "time limit"),
        ("a = []\nfor _ in range(99): a = [a, a]\na", "limit"),
        ("'x' * 10**9", "MemoryError"),
        ("print('x' * 2 * 10**7)", "MemoryError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("#" * 100_001, "longer than 100,000"),
        (None, "as a string"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_runaway_code_is_stopped_and_told_why(toolbox, monkeypatch, code, words):
    if "limit" in words:
        monkeypatch.setattr(sandbox, "SECONDS", 0.2)
    assert not await toolbox.needs_approval(sandbox.TOOL)
    result = await toolbox.call(sandbox.TOOL, json.dumps({"code": code}), 500)
    assert result.is_error
    assert words in result.text
    assert len(result.text) < 600


async def test_cancelling_ends_the_worker(monkeypatch):
    monkeypatch.setattr(sandbox, "SECONDS", 100)

    def workers():
        return [child for child in psutil.Process().children() if "monty" in child.name()]

    running = asyncio.create_task(run_python("while True: pass"))
    await until(lambda: any(worker.cpu_times().user > 0.05 for worker in workers()))
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await until(lambda: all(worker.status() == psutil.STATUS_ZOMBIE for worker in workers()))
