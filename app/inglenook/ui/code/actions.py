"""What a code block asks of the app: to change a setting, to be saved, or to be drawn."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import CrashError, InglenookError
from inglenook_engine.helper.call import run_in_helper

if TYPE_CHECKING:
    from inglenook.images.svg import Canvas

PICTURES_KEPT = 8


class Picture(NamedTuple):
    image: QImage
    """Null if the SVG cannot be drawn."""
    note: str


class CodeActions(QObject):
    """One for each window. A block lies many widgets deep, so it finds this with `of`."""

    def __init__(self, shell: Shell, parent: QWidget) -> None:
        super().__init__(parent)
        self.shell = shell
        self.pictures: dict[tuple[str, Canvas], Picture] = {}
        """The latest ones, so that showing one again takes no time."""
        self._drawing = asyncio.Lock()

    @classmethod
    def of(cls, widget: QWidget) -> "CodeActions":
        actions = widget.window().findChild(cls)
        assert actions
        return actions

    def toggle_wrapping(self) -> None:
        self.shell.change_settings(wrap_code=not self.shell.theme.wrap_code)

    def save(self, label: str, code: Callable[[], str], window: QWidget) -> None:
        from inglenook.ui.code.save_dialog import SaveCodeDialog

        SaveCodeDialog(self.shell, label, code, window).show()

    async def draw(self, source: str, canvas: "Canvas") -> Picture:
        from inglenook.images.svg import MOST_CHARACTERS, MOST_SECONDS, draw_within_limits

        if len(source) > MOST_CHARACTERS:
            return self._failure(self.tr("It has over {:,} characters.").format(MOST_CHARACTERS))
        try:
            async with self._drawing, asyncio.timeout(MOST_SECONDS):
                work = partial(draw_within_limits, source, canvas)
                drawing = await run_in_helper("Drawing an SVG", work)
        except TimeoutError:
            return self._failure(self.tr("Drawing it took over {} seconds.").format(MOST_SECONDS))
        except CrashError:
            return self._failure(self.tr("Drawing it crashed, as happens if memory runs out."))
        except InglenookError as error:
            return self._failure(str(error))
        image = await asyncio.to_thread(QImage.fromData, drawing.png)
        left_out = ", ".join(drawing.left_out)
        note = left_out and self.tr("Not shown: {}. A preview loads and runs nothing.")
        picture = self.pictures[source, canvas] = Picture(image, note.format(left_out))
        if len(self.pictures) > PICTURES_KEPT:
            del self.pictures[next(iter(self.pictures))]
        return picture

    def _failure(self, cause: str) -> Picture:
        return Picture(QImage(), self.tr("This SVG cannot be shown. {}").format(cause))
