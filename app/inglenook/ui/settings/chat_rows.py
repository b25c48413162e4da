"""The rows for thinking, summaries and sampling, which chats, projects and models share."""

from collections.abc import Sequence
from typing import get_args

from PySide6.QtCore import QCoreApplication

from inglenook.ui.widgets.forms import FormRow
from inglenook_engine.requests import Effort


def _tr(text: str) -> str:
    return QCoreApplication.translate("", text)


def system_prompt_row() -> FormRow:
    return FormRow(
        "system_prompt",
        _tr("System prompt"),
        _tr("The model reads it before the chat."),
        blank=_tr("How it should answer"),
        keywords=_tr("custom instructions persona character preset"),
    )


def thinking_rows() -> list[FormRow]:
    return [
        FormRow(
            "thinking",
            _tr("Thinking"),
            _tr("The model reasons before it answers."),
            keywords=_tr("reasoning"),
        ),
        FormRow(
            "reasoning_effort",
            _tr("Reasoning effort"),
            _tr("Higher thinks for longer."),
            effort_titles(),
            keywords=_tr("thinking budget level"),
        ),
    ]


def summarise_row() -> FormRow:
    return FormRow(
        "summarise",
        _tr("Auto-summarise"),
        _tr("When off, messages that no longer fit are left out. None is ever deleted."),
        keywords=_tr("summarize summary context overflow compact compaction truncate long chat"),
    )


def json_row() -> FormRow:
    return FormRow(
        "on",
        _tr("Structured output"),
        _tr("The reply is JSON. Also ask for that in your message."),
        keywords=_tr("schema response format grammar mode"),
    )


def sampling_rows() -> list[FormRow]:
    def row(name: str, title: str, hint: str, keywords: str = "", blank: str = "") -> FormRow:
        keywords = f"{_tr('sampling sampler parameters')} {name} {keywords}"
        return FormRow(f"sampling.{name}", title, hint, blank=blank, keywords=keywords)

    return [
        row("temperature", _tr("Temperature"), _tr("Higher is more varied."), _tr("creativity")),
        row(
            "max_tokens",
            _tr("Max tokens"),
            _tr("The longest reply."),
            _tr("maximum limit response output length num_predict"),
            _tr("No limit"),
        ),
        row("seed", _tr("Seed"), _tr("Makes a reply repeatable."), blank=_tr("Random")),
        row("top_k", _tr("Top K"), _tr("Picks among this many likeliest tokens.")),
        row("top_p", _tr("Top P"), _tr("Lower keeps to likelier tokens."), _tr("nucleus")),
        row("min_p", _tr("Min P"), _tr("Higher drops more unlikely tokens.")),
        row("repeat_penalty", _tr("Repeat penalty"), _tr("Above 1 curbs repetition.")),
        row("presence_penalty", _tr("Presence penalty"), _tr("Above 0 favours new words.")),
        row("frequency_penalty", _tr("Frequency penalty"), _tr("Above 0 curbs frequent words.")),
        row("penalty_window", _tr("Repeat last N"), _tr("How many tokens the penalties see.")),
        row(
            "stop",
            _tr("Stop sequences"),
            _tr("The reply ends at any of these."),
            _tr("strings words"),
            _tr("One to a line; \\n is a line break"),
        ),
    ]


def effort_titles(levels: Sequence[Effort] = get_args(Effort)) -> dict[Effort | None, str]:
    titles = {
        "minimal": _tr("Minimal"),
        "low": _tr("Low"),
        "medium": _tr("Medium"),
        "high": _tr("High"),
        "xhigh": _tr("Very high"),
        "max": _tr("Highest"),
    }
    return {None: _tr("Default"), **{level: titles[level] for level in levels}}
