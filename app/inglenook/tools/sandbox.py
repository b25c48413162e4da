"""The built-in Python tool. Monty runs the code in a worker process, with no files or network."""

import ast
import asyncio
import json
import re
import sys
from pathlib import Path

from inglenook.tasks import run_on_own_loop
from inglenook.tools.records import PYTHON, OfferedTool, ToolResult

SECONDS = 10
MEMORY_MB = 256
MOST_CODE = 100_000
_PRINT_VALUE = "if _value is not None: print(_value)"

TOOL = OfferedTool(
    name=PYTHON,
    source=PYTHON,
    own_name=PYTHON,
    description=(
        "Run Python code for exact arithmetic, dates and working on text or data. Returns what it "
        "prints and the value of its last line. Each call starts afresh. There are no files, "
        "network or third-party packages. Modules: math, statistics, decimal, random, datetime, "
        "json, re, csv, collections, itertools."
    ),
    parameters=json.dumps(
        {
            "type": "object",
            "properties": {"code": {"type": "string", "description": "The Python code to run."}},
            "required": ["code"],
        }
    ),
)


async def run_python(code: object) -> ToolResult:
    if not isinstance(code, str):
        return ToolResult("Give the Python code as a string named code.", is_error=True)
    if len(code) > MOST_CODE:
        return ToolResult(f"The code is longer than {MOST_CODE:,} characters.", is_error=True)
    return await run_on_own_loop(lambda: _run(code))


async def _run(code: str) -> ToolResult:
    import pydantic_monty as monty

    printed, problem = monty.CollectString(), ""
    limits = monty.ResourceLimits(max_feed_duration_secs=SECONDS, max_memory=MEMORY_MB * 2**20)
    too_long = f"The code was stopped at the time limit of {SECONDS} seconds."
    try:
        async with (
            asyncio.timeout(SECONDS + 1),  # Monty's own limit does not count time asleep.
            monty.AsyncMonty(binary_path=_bundled_worker()) as pool,
            pool.checkout(limits=limits) as session,
        ):
            # The value is printed inside the sandbox, so that its limits bound that work too.
            for piece in ("_value = None", _keeping_last_value(code), _PRINT_VALUE):
                await session.feed_run(piece, print_callback=printed)
    except TimeoutError:
        problem = too_long
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        timed_out = isinstance(error.exception(), TimeoutError)
        problem = too_long if timed_out else _as_written(error.display())
    except monty.MontyCrashedError as error:
        problem = too_long if error.timed_out else f"The sandbox stopped: {error}"
    except (monty.MontyError, OSError, RuntimeError, ValueError) as error:
        problem = f"The sandbox cannot run the code: {error}"
    output = printed.output.removesuffix("\n")
    if problem:  # It comes first, since a long result loses its end.
        text = f"{problem}\n\nPrinted before that:\n{output}" if output else problem
        return ToolResult(text, is_error=True)
    return ToolResult(output or "The code ran and printed nothing. Use print() to see a value.")


def _keeping_last_value(code: str) -> str:
    """`code`, with its last statement assigned to `_value` if that is an expression."""
    try:
        last = ast.parse(code).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        return code
    if not isinstance(last, ast.Expr):
        return code
    lines = code.encode().splitlines(keepends=True)
    start = sum(map(len, lines[: last.lineno - 1])) + last.col_offset
    return (code.encode()[:start] + b"_value = " + code.encode()[start:]).decode()


def _as_written(traceback: str) -> str:
    """A traceback without the assignment that was added, or the markers that it would shift."""
    return re.sub(r"(?m)^ +[~^]+\n|\b_value = ", "", traceback)


def _bundled_worker() -> Path | None:
    """The worker program in the frozen app. Elsewhere, Monty finds the one that pip installed."""
    if bundle := getattr(sys, "_MEIPASS", None):
        return Path(bundle, "monty.exe" if sys.platform == "win32" else "monty")
    return None
