"""Small values that are kept in the history beside the chats: presets, and the window's state."""

import itertools
from typing import Any

import msgspec

from inglenook.chats.records import ChatSettings
from inglenook.chats.store import kept_rows
from inglenook.chats.store.store import Store
from inglenook.clean_text import one_line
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

    def get(self, name: str) -> Any:
        """The value in JSON's own types, or None."""
        return self._values.get(name)

    def set(self, name: str, value: object) -> None:
        plain = self._values[name] = msgspec.json.decode(msgspec.json.encode(value))
        self._store.put(("", name), lambda db: kept_rows.keep(db, name, plain))


class WindowState:
    """What the window remembers between launches, such as its panes."""

    def __init__(self, kept: KeptValues) -> None:
        self._kept = kept

    def remember(self, name: str, value: object) -> None:
        self._kept.set(f"window.{name}", value)

    def recall(self, name: str) -> Any:
        return self._kept.get(f"window.{name}")


class Presets(Watched[dict[str, ChatSettings]]):
    """Chat settings that the user has saved, by name."""

    def __init__(self, kept: KeptValues) -> None:
        presets = msgspec.convert(kept.get("presets") or {}, dict[str, ChatSettings])
        # An earlier release let a preset have the built-in name.
        for name in [*filter(_is_built_in, presets)]:
            numbered = (f"{name} {number}" for number in itertools.count(2))
            presets[next(free for free in numbered if free not in presets)] = presets.pop(name)
        super().__init__(_by_name(presets))
        self.listen(lambda presets: kept.set("presets", presets))

    def save(self, name: str, settings: ChatSettings) -> None:
        settings = settings.checked()
        if not (name := one_line(name)):
            raise InglenookError("The preset has no name. Give it one.")
        if _is_built_in(name):
            raise InglenookError("The built-in preset has that name. Choose another.")
        self.set(_by_name(self.value | {name: settings}))

    def delete(self, name: str) -> None:
        self.set({key: each for key, each in self.value.items() if key != name})


def _is_built_in(name: str) -> bool:
    return name.casefold() == BUILT_IN_PRESET.casefold()


def _by_name(presets: dict[str, ChatSettings]) -> dict[str, ChatSettings]:
    return dict(sorted(presets.items(), key=lambda item: item[0].casefold()))
