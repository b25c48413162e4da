"""What every installation must do, however it was made.

A check is a function that takes an app with an empty data folder, and raises if the app fails it.
"""

import sys
from collections.abc import Callable, Collection, Iterable

from ..driver import App
from ..steps import timed
from . import command_line, images, tools, upgrade, window

Check = Callable[[App], None]

IN_A_TERMINAL: tuple[Check, ...] = (
    command_line.answers,
    command_line.reads_documents,
    images.decodes_images,
    command_line.serves_json,
    tools.runs_python,
    command_line.draws_and_restores_a_chat,
    upgrade.upgrades_format_1,
)
ON_X11: tuple[Check, ...] = (
    window.chats_in_the_window,
    tools.calls_an_mcp_server,
    images.answers_a_screenshot,
    images.previews_an_svg,
    upgrade.opens_format_1_in_the_window,
)
EVERYWHERE = (*IN_A_TERMINAL, *(ON_X11 if sys.platform == "linux" else (window.stays_open,)))
BESIDE_THE_SOURCE: tuple[Check, ...] = (
    tools.lists_a_python_server,
    *((window.looks_like_the_source,) if sys.platform == "linux" else ()),
)
"""These need the environment that runs them, and this system's fonts. A bare system has neither."""


def run_checks(app: App, checks: Iterable[Check], only: Collection[str] = ()) -> None:
    """Run each check in a new data folder. If `only` has names, skip the other checks."""
    for check in checks:
        if not only or check.__name__ in only:
            with timed(check.__name__):
                check(app.with_new_data(f"{check.__name__} é"))
