"""Asks at the terminal whether a tool call may run, and tells of the calls that were made."""

import json
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress

from rich.status import Status

from inglenook.chats.calls import wording
from inglenook.chats.calls.step import CallStep, Decision
from inglenook.cli.standard_input import read_input
from inglenook.cli.terminal import echo

_ANSWERS: dict[str, Decision] = {"y": "once", "yes": "once", "a": "always", "always": "always"}


class TerminalApproval:
    """With `yes`, allows each call once. Otherwise a terminal is asked, and a pipe denies."""

    def __init__(self, yes: bool, status: Status) -> None:
        self._yes, self._status = yes, status

    async def __call__(self, call: CallStep) -> Decision:
        if self._yes:
            return "once"
        self._status.stop()
        if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            echo(f"There is no terminal to ask about {call.name}. --yes allows it.", err=True)
            return "deny"
        return await ask_about(call, _ask_for_line)


async def ask_about(call: CallStep, ask: Callable[[str], Awaitable[str]]) -> Decision:
    """Show the call with all its arguments. `ask` prints a question and returns the answer."""
    echo(f"\n{wording.question(call)} ({wording.destination(call)})", err=True)
    for name, value in call.argument_rows:
        echo(f"  {name}: {value}".replace("\n", "\n    "), err=True)
    typed = await ask("y = allow once, a = always allow this tool, n = deny [n]: ")
    return _ANSWERS.get(typed.strip().lower(), "deny")


def call_as_json(call: CallStep) -> dict[str, object]:
    """`arguments` is an object, or the model's text if that is not JSON."""
    arguments: object = call.arguments
    with suppress(ValueError, RecursionError):
        arguments = json.loads(call.arguments or "{}")
    return {
        "name": call.name,
        "arguments": arguments,
        "result": call.result,
        "state": call.state,
        "cut": call.cut,
    }


async def _ask_for_line(question: str) -> str:
    echo(question, err=True, nl=False)
    try:
        return (await read_input(lambda source: source.readline())).decode(errors="replace")
    except OSError:
        return ""
