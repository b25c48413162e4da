"""Converts stored JSON to a record, leaving out only the values that do not fit its type."""

from contextlib import suppress
from typing import Any, get_args, get_origin

import msgspec
from msgspec import Struct, ValidationError


def salvage(value: Any, kind: Any, place: str = "") -> tuple[Any, list[str]]:
    """The `kind` made of what is sound in `value`, and the dotted names of what was left out.

    Raises `ValidationError` if nothing can be made, as when a required field is lost.
    """
    with suppress(ValidationError):
        return msgspec.convert(value, kind), []
    lost: list[str] = []

    def sound(parts: dict[Any, Any], kinds: dict[Any, Any]) -> dict[Any, Any]:
        kept = {}
        for name in (name for name in parts if name in kinds):
            inner = f"{place}.{name}".removeprefix(".")
            try:
                kept[name], dropped = salvage(parts[name], kinds[name], inner)
            except ValidationError:
                dropped = [inner]
            lost.extend(dropped)
        return msgspec.to_builtins(kept)  # type: ignore[no-any-return]

    origin, arguments = get_origin(kind), get_args(kind)
    if isinstance(value, dict) and origin is dict:
        value = sound(value, dict.fromkeys(value, arguments[1]))
    elif isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, Struct):
        value = sound(value, {f.encode_name: f.type for f in msgspec.structs.fields(kind)})
    elif isinstance(value, list) and origin is tuple and arguments[-1] is ...:
        items = dict(enumerate(value))
        value = list(sound(items, dict.fromkeys(items, arguments[0])).values())
    return msgspec.convert(value, kind), lost
