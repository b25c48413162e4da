"""The values of a JSON file, one at a time, so that memory does not grow with the file.

The standard decoder does the parsing. A streaming one, such as ijson, gives up on a whole file
for one half of an emoji or one NaN, both of which real chats hold.
"""

import io
import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from inglenook.transfer.importing.records import CHAT_LIMIT, TOO_LARGE, UnreadableError

CHUNK = 1 << 18
LONGEST_TOKEN = 16
"""An error this near the end of what was read may only be a token that was cut in two."""

_decode = json.JSONDecoder(strict=False).raw_decode
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")
_UNDECODED = re.compile("[\udc80-\udcff]")


class JsonValues:
    """An array's items, also under the key `conversations`, or else each object of the file.

    A value that is lost while the rest can still be read is given as an UnreadableError.
    """

    def __init__(self, file: IO[bytes], on_read: Callable[[int], object]) -> None:
        encoding = json.detect_encoding(file.read(4))
        file.seek(0)
        self._file = io.TextIOWrapper(file, encoding, errors="surrogateescape")
        self._on_read = on_read
        self._text = ""
        self._at = 0
        self._line = 1
        self._undecoded = False

    def __iter__(self) -> Iterator[Any]:
        with self._file:
            yield from self._all()

    def _all(self) -> Iterator[Any]:
        if (mark := self._peek()) == "[":
            while self._peek() == "[":
                yield from self._array()
        elif mark == "{":
            yield from self._object()
        else:
            return
        while self._peek():
            try:
                yield self._checked(self._value())
            except UnreadableError as error:
                # In JSON Lines, a line that a crash tore says nothing about the next.
                yield error
                self._skip_line()

    def _array(self) -> Iterator[Any]:
        self._take("[")
        while self._peek() != "]":
            yield self._checked(self._value())
            if self._peek() != "]":
                self._take(",")
        self._take("]")

    def _object(self) -> Iterator[Any]:
        fields, wrapper = {}, False
        self._take("{")
        while self._peek() != "}":
            key = str(self._value())
            self._take(":")
            if key == "conversations" and self._peek() == "[":
                wrapper = True
                yield from self._array()
            else:
                fields[key] = self._value()
            if self._peek() != "}":
                self._take(",")
        self._take("}")
        if not wrapper:
            yield self._checked(fields)

    def _checked(self, value: Any) -> Any:
        undecoded, self._undecoded = self._undecoded, False
        if undecoded:
            return UnreadableError("it is not in UTF-8, as JSON must be. Save it as UTF-8")
        return value

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                near_end = error.pos > len(self._text) - LONGEST_TOKEN
                cut = near_end or error.msg.startswith("Unterminated")
                if not (cut and self._read()):
                    raise self._damaged(self._at if cut else error.pos) from None
            except (RecursionError, ValueError):
                raise self._damaged(self._at) from None
            else:
                # A number that is cut in two still parses.
                if end > len(self._text) - LONGEST_TOKEN and self._read():
                    continue
                if not self._text.isascii() and _UNDECODED.search(self._text, self._at, end):
                    self._undecoded = True
                self._at = end
                return value

    def _peek(self) -> str:
        """The next character that is not space, or nothing at the end of the file."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read():
                return ""
        self._at = found.start()
        return found[0]

    def _take(self, mark: str) -> None:
        if self._peek() != mark:
            raise self._damaged(self._at)
        self._at += 1

    def _skip_line(self) -> None:
        while (end := self._text.find("\n", self._at)) < 0:
            self._at = len(self._text)
            if not self._read():
                return
        self._at = end

    def _read(self) -> bool:
        if (held := len(self._text) - self._at) > CHAT_LIMIT:
            raise UnreadableError(TOO_LARGE)
        # Doubling keeps the attempts at a long value linear in its length.
        if more := self._file.read(max(CHUNK, min(held, CHAT_LIMIT + 1 - held))):
            self._line += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
            self._on_read(self._file.buffer.tell())
        return bool(more)

    def _damaged(self, at: int) -> UnreadableError:
        line = self._line + self._text.count("\n", 0, at)
        return UnreadableError(f"its JSON is damaged or cut short at line {line:,}")
