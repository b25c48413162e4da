"""Small values that are kept in the history beside the chats: presets, and the window's state."""

import itertools
from functools import partial
from typing import Any

import msgspec

from inglenook.chats.records import ChatSettings
from inglenook.chats.store import kept_rows
from inglenook.chats.store.store import Store
from inglenook.clean_text import json_text, one_line
from inglenook.faults import report_fault
from inglenook.salvage import salvage
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched

BUILT_IN_PRESET = "Default settings"


class KeptValues:
    """JSON values by name. They are read once, and each change is saved in the background."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._values: dict[str, Any] = {}

    async def load(self) -> None:
        self._values = await self._store.read(kept_rows.read_kept)

    async def reload(self, *names: str) -> None:
        """Read these values again. One that changes here meanwhile is newer than the stored one."""
        before = self._values.copy()
        if await self._store.save():
            stored = await self._store.read(kept_rows.read_kept)
            for name in names:
                if self._values.get(name) is before.get(name):
                    self._values[name] = stored.get(name)

    def get(self, name: str, kind: Any = Any) -> Any:
        """The value as a `kind`, or None. Parts that do not fit are left out and reported."""
        if (stored := self._values.get(name)) is None:
            return None
        try:
            value, lost = salvage(stored, kind)
        except msgspec.ValidationError:
            value, lost = None, ["all of it"]
        if lost:
            report_fault(f"The saved “{name}” has damage. Left out: {', '.join(lost[:5])}.")
        return value

    def set(self, name: str, value: object) -> None:
        plain = self._values[name] = msgspec.json.decode(json_text(value))
        self._store.put(("", name), lambda db: kept_rows.keep(db, name, plain))

    def set_if_changed(self, name: str, value: object) -> None:
        """Writing back a value that was only reloaded could undo another process's next change."""
        if msgspec.json.decode(json_text(value)) != self._values.get(name):
            self.set(name, value)


class WindowState:
    """What the window remembers between launches, such as its panes."""

    def __init__(self, kept: KeptValues) -> None:
        self._kept = kept

    def remember(self, name: str, value: object) -> None:
        self._kept.set(f"window.{name}", value)

    def recall(self, name: str, kind: Any = Any) -> Any:
        return self._kept.get(f"window.{name}", kind)


class Presets(Watched[dict[str, ChatSettings]]):
    """Chat settings that the user has saved, by name."""

    def __init__(self, kept: KeptValues) -> None:
        super().__init__(_stored_presets(kept))
        self._kept = kept
        self.listen(partial(kept.set_if_changed, "presets"))
        self.default = Watched[str | None](kept.get("default_preset", str))
        """The name of the preset that new chats start with."""
        self.default.listen(partial(kept.set_if_changed, "default_preset"))

    async def reload(self) -> None:
        await self._kept.reload("presets", "default_preset")
        self.set(_stored_presets(self._kept))
        self.default.set(self._kept.get("default_preset", str))

    @property
    def for_new_chats(self) -> ChatSettings:
        return self.value.get(self.default.value or "", ChatSettings())

    def save(self, name: str, settings: ChatSettings) -> None:
        settings = settings.checked()
        if not (name := one_line(name)):
            raise InglenookError("The preset has no name. Give it one.")
        if _is_built_in(name):
            raise InglenookError("The built-in preset has that name. Choose another.")
        self.set(_by_name(self.value | {name: settings}))

    def delete(self, name: str) -> None:
        if name == self.default.value:
            self.default.set(None)
        self.set({key: each for key, each in self.value.items() if key != name})


def _stored_presets(kept: KeptValues) -> dict[str, ChatSettings]:
    presets = kept.get("presets", dict[str, ChatSettings]) or {}
    # An earlier release let a preset have the built-in name.
    for name in [*filter(_is_built_in, presets)]:
        numbered = (f"{name} {number}" for number in itertools.count(2))
        presets[next(free for free in numbered if free not in presets)] = presets.pop(name)
    return _by_name(presets)


def _is_built_in(name: str) -> bool:
    return name.casefold() == BUILT_IN_PRESET.casefold()


def _by_name(presets: dict[str, ChatSettings]) -> dict[str, ChatSettings]:
    return dict(sorted(presets.items(), key=lambda item: item[0].casefold()))
