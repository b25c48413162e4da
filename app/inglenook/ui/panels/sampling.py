"""The rows for sampling and reasoning effort, which chats, projects and models share."""

from collections.abc import Sequence
from typing import get_args

from PySide6.QtCore import QCoreApplication

from inglenook.ui.widgets.forms import FormRow
from inglenook_engine.requests import Effort


def _tr(text: str) -> str:
    return QCoreApplication.translate("", text)


def sampling_rows() -> list[FormRow]:
    return [
        FormRow("sampling.temperature", _tr("Temperature"), _tr("Higher is more varied.")),
        FormRow(
            "sampling.max_tokens", _tr("Longest reply"), _tr("In tokens."), blank=_tr("No limit")
        ),
        FormRow("sampling.seed", _tr("Seed"), blank=_tr("Random")),
        FormRow("sampling.top_k", _tr("Top-k")),
        FormRow("sampling.top_p", _tr("Top-p")),
        FormRow("sampling.min_p", _tr("Min-p")),
        FormRow("sampling.repeat_penalty", _tr("Repeat penalty")),
        FormRow("sampling.presence_penalty", _tr("Presence penalty")),
        FormRow("sampling.frequency_penalty", _tr("Frequency penalty")),
        FormRow("sampling.penalty_window", _tr("Penalty window")),
        FormRow("sampling.stop", _tr("Stop at"), blank=_tr("One to a line; \\n is a line break")),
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
