"""Reads a row's columns so that a damaged value costs only itself, and is reported."""

from typing import Any, Generic, TypeVar

import msgspec

from inglenook.faults import report_fault
from inglenook.salvage import salvage

T = TypeVar("T")

_LAST_TIME = 32e9
"""About the year 3000, past which Windows cannot turn a time into a date."""


class JsonColumn(Generic[T]):
    """Decodes a column of JSON. NULL gives `default`, as does a value that is wholly lost."""

    def __init__(self, what: str, kind: Any, default: T) -> None:
        self._what, self._kind, self._default = what, kind, default
        self._decode = msgspec.json.Decoder(kind).decode

    def __call__(self, stored: Any) -> T:
        if stored is None:
            return self._default
        value: T = self._default
        try:
            value = self._decode(stored)
        except (msgspec.DecodeError, TypeError, RecursionError):
            report_damage(self._what)
            try:
                value, _ = salvage(msgspec.json.decode(stored), self._kind)
            except (msgspec.DecodeError, TypeError, RecursionError):
                return self._default
        return value


def read_time(stored: object) -> float:
    if isinstance(stored, float) and 0 <= stored < _LAST_TIME:
        return stored
    report_damage("a date")
    return 0.0


def read_text(stored: object) -> str:
    return stored.decode(errors="replace") if isinstance(stored, bytes) else str(stored)


def report_damage(what: str) -> None:
    report_fault(f"The history has damage in {what}. What cannot be read there is left out.")
