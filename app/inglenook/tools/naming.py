"""Names for servers' tools that every model and every remote API accepts, and that never clash."""

import re
from collections import Counter

from msgspec import structs

from inglenook.tools.config import digest
from inglenook.tools.records import OfferedTool

LONGEST = 64
_LONGEST_PREFIX = 24


def name_for_model(server: str, tool: str) -> str:
    """`SERVER__TOOL`. The prefix keeps a server from posing as another, or as a built-in tool."""
    prefix = re.sub(r"^(?![A-Za-z])", "mcp_", _plain(server))[:_LONGEST_PREFIX]
    name = f"{prefix}__{_plain(tool)}"
    return name if len(name) <= LONGEST else _marked(name, server, tool)


def with_unique_names(tools: list[OfferedTool]) -> tuple[OfferedTool, ...]:
    uses = Counter(tool.name for tool in tools)
    return tuple(
        structs.replace(tool, name=_marked(tool.name, tool.source, tool.own_name))
        if uses[tool.name] > 1
        else tool
        for tool in tools
    )


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)


def _marked(name: str, server: str, tool: str) -> str:
    return f"{name[: LONGEST - 9]}_{digest([server, tool])[:8]}"
