"""A call in words, for the window, the exports and the terminal alike."""

from inglenook.chats.calls.file_tools import READ, SEARCH
from inglenook.chats.calls.step import CallStep, spelled_out
from inglenook.documents.passages import place
from inglenook.tools.records import FILES, PYTHON

_ENDINGS = {
    "queued": "waits its turn",
    "asking": "waits for an answer",
    "failed": "failed",
    "denied": "denied",
    "incomplete": "cut short, and not run",
    "skipped": "not run",
    "stopped": "stopped while it ran",
    "interrupted": "interrupted when the app closed",
}
_DECISIONS = {"once": "You allowed this call.", "always": "You allowed this tool from then on."}


def tool_name(call: CallStep) -> str:
    if call.source == PYTHON:
        return "Python"
    if call.source in ("", FILES):
        return _shown(call.name)
    return f"{call.source} · {_shown(call.tool)}"


def title(call: CallStep) -> str:
    """What was done, as in "Ran Python"."""
    doing, done = f"Running {tool_name(call)}…", f"Ran {tool_name(call)}"
    if call.source == FILES and call.name == SEARCH.name:
        doing, done = "Searching the files…", "Searched the files"
    elif call.source == FILES and call.name == READ.name:
        doing, done = "Reading a file…", "Read a file"
    words = {"writing": f"Writing a call to {tool_name(call)}…", "running": doing, "done": done}
    return words.get(call.state, tool_name(call))


def detail(call: CallStep) -> str:
    """What else a folded step must not hide: a failure, a cut, or text that left the computer."""
    parts = [_ENDINGS.get(call.state, "")]
    if call.source == FILES and call.state == "done":
        if call.name == SEARCH.name:
            query = " ".join(dict(call.argument_rows).get("query", "")[:80].split())
            count = len(call.sources)
            parts += f"“{query}”", "1 passage" if count == 1 else f"{count or 'no'} passages"
        else:
            parts += map(place, call.sources)
    if call.cut or call.images_left_out:
        parts.append("result cut")
    if call.host and call.state in ("running", "done", "failed", "stopped", "interrupted"):
        parts.append(f"sent to {call.host}")
    return " · ".join(filter(None, parts))


def headline(call: CallStep) -> str:
    return f"{title(call)}: {words}" if (words := detail(call)) else title(call)


def footnote(call: CallStep) -> str:
    """The user's decision, and what the result lacks."""
    sentences = [_DECISIONS.get(call.decision or "", "")]
    if call.state in ("stopped", "interrupted") and call.source not in (PYTHON, FILES):
        sentences.append("It may have taken effect. It is not run again by itself.")
    if call.cut:
        sentences.append(f"The last {call.cut:,} characters of the result were left out.")
    if call.images_left_out:
        sentences.append(f"Images in the result that were left out: {call.images_left_out:,}.")
    return " ".join(filter(None, sentences))


def question(call: CallStep) -> str:
    return f"Allow {call.source} to run {_shown(call.tool)}?"


def destination(call: CallStep) -> str:
    return f"Leaves this computer, for {call.host}" if call.host else call.place


def _shown(name: str) -> str:
    """A tool's name, which a server or a model chose, on one line and with nothing hidden."""
    return spelled_out(" ".join(name[:128].split()))
