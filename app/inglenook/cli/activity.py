"""What a reply in progress is doing, in words for a terminal's status line."""

from inglenook.chats.records import Activity

_PHASES = {
    "tools": "Starting the tools",
    "loading": "Loading the model",
    "queued": "Waiting for the model",
    "calling": "Calling a tool",
    "searching": "Searching the files",
    "parts": "Reading every part",
    "summarising": "Summarising earlier messages",
    "reading": "Reading the prompt",
    "thinking": "Thinking",
}


def doing(activity: Activity) -> str:
    words = _PHASES.get(activity.phase, "Writing")
    return words if activity.progress is None else f"{words} {activity.progress:.0%}"
