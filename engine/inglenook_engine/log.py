"""The logger. It writes through `logging`, so the program decides where lines go."""

import functools
import logging
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger

logging.getLogger("inglenook").addHandler(logging.NullHandler())


@functools.cache
def _logger() -> Any:
    import structlog

    return structlog.wrap_logger(
        logging.getLogger("inglenook"),
        processors=[
            structlog.stdlib.filter_by_level,
            structlog.processors.format_exc_info,
            structlog.processors.LogfmtRenderer(key_order=["event"]),
        ],
        wrapper_class=structlog.stdlib.BoundLogger,
    )


class _OnFirstUse:
    """Delays the import of structlog, which takes longer than that of Qt."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_logger(), name)


log = cast("BoundLogger", _OnFirstUse())
