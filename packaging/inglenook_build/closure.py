"""Which installed distributions a list of requirements brings in."""

from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import Requirement

from .pins import canonical


def closure(requirements: Iterable[str]) -> dict[str, metadata.Distribution]:
    found = {}
    seen = set()
    waiting = [(Requirement(text), "") for text in requirements]
    while waiting:
        requirement, asked_by = waiting.pop()
        if requirement.marker and not requirement.marker.evaluate({"extra": asked_by}):
            continue
        name = canonical(requirement.name)
        found[name] = metadata.distribution(name)
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                waiting += [(Requirement(text), extra) for text in found[name].requires or ()]
    return found
