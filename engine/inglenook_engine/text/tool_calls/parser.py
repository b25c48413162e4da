"""The one parser of calls. It follows a format's description, from the marker that opens them."""

import json
from collections.abc import Callable

import regex

from inglenook_engine.text.tool_calls.call_events import CUT_SHORT, SHORT_ID, CallEvents
from inglenook_engine.text.tool_calls.call_format import (
    CallFormat,
    Tags,
    head_and_tail,
    triggers,
    variants,
)
from inglenook_engine.text.tool_calls.cursor import (
    END,
    NAME_CHARACTERS,
    SPACE,
    Cursor,
    CutShortError,
    MalformedError,
    Step,
    pattern,
    patterns_of,
)
from inglenook_engine.text.tool_calls.literals import collect, read_key, read_members, read_value
from inglenook_engine.text.tool_calls.tagged import read_tagged

_NAME_KEYS = ("name", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters")
_IGNORED_KEYS = ("id", "tool_call_id", "type")


class CallParser:
    def __init__(
        self,
        call_format: CallFormat,
        cursor: Cursor,
        calls: CallEvents,
        on_call: Callable[[], None],
    ) -> None:
        """`on_call` is called just before each call starts."""
        self._format, self._cursor, self._calls, self._on_call = call_format, cursor, calls, on_call
        self._marked = True

    def read(self, marked: bool) -> Step[bool]:
        """Read the calls at the cursor. If there prove to be none, the caller must rewind it.

        Unless they are `marked` by a trigger, only an offered name tells them from an answer.
        """
        self._marked = marked
        cursor, shapes, before = self._cursor, self._format, self._calls.count
        if not shapes.opens:
            return (yield from self._call())
        if not (yield from cursor.take(*patterns_of(shapes.opens))):
            return False
        while not (shapes.closes and (yield from cursor.take(*patterns_of(shapes.closes)))):
            if self._calls.count > before and shapes.between.strip():
                yield from cursor.take(*patterns_of(shapes.between))
            if not (yield from self._call()):
                if self._calls.count > before:
                    self._skip_unfinished(shapes.closes)
                return self._calls.count > before
            self._marked = True
        return self._marked

    def _call(self) -> Step[bool]:
        """Read one call, and return whether there was one."""
        tail = ""
        try:
            for shape in self._format.calls:
                head, body, tail = head_and_tail(shape)
                if (yield from self._head_and_body(head, body, tail)):
                    break
            else:
                return False
            ended = not tail or (yield from self._cursor.take(*patterns_of(tail)))
            if not ended and not self._skip_unfinished(tail):
                raise MalformedError(variants(tail)[0].strip())
        except CutShortError:
            if self._calls.open:
                self._calls.end(CUT_SHORT)
            raise
        except MalformedError as error:
            if not self._calls.open:
                return False
            yield from self._give_up(tail, str(error))
        else:
            self._calls.end()
        return True

    def _head_and_body(self, head: str, body: str, tail: str) -> Step[bool]:
        cursor, notation = self._cursor, self._format.arguments
        then = r"\{" if body == "$object" else ""
        if head.endswith("$name"):
            then = f"[^{NAME_CHARACTERS}]" if isinstance(notation, Tags) else "[({]"
        then = SPACE + then if body == "$object" else then
        if not (found := (yield from cursor.take(*patterns_of(head, then)))):
            return False
        if body == "$object":
            yield from self._envelope()
            return True
        self._start(found["name"], found.groupdict().get("id"))
        if not body:
            self._calls.add("{}")
        elif isinstance(notation, Tags):
            tool = self._calls.tools.get(found["name"])
            schema = json.loads(tool.parameters) if tool else {}
            yield from read_tagged(cursor, self._calls.add, notation, tail, schema)
        elif (yield from cursor.take_mark(notation.brackets[0])):
            yield from read_members(cursor, self._calls.add, notation.brackets[1])
        else:
            raise MalformedError(notation.brackets[0])
        return True

    def _envelope(self) -> Step[None]:
        """Read a JSON object with a name and arguments. These stream if the name comes first."""
        cursor, calls = self._cursor, self._calls
        name = arguments = None
        has_stray_key = False
        yield from cursor.take_mark("{")
        while not (yield from cursor.take_mark("}")):
            key = yield from collect(read_key, cursor)
            streams = key in _ARGUMENT_KEYS and isinstance(name, str) and not calls.open
            if streams and (yield from cursor.take_mark("{")):
                self._start(str(name))
                yield from read_members(cursor, calls.add, "}")
            elif key in _ARGUMENT_KEYS + _NAME_KEYS and calls.open:
                raise MalformedError("only one name and one set of arguments")
            elif key in _NAME_KEYS:
                name = yield from collect(read_value, cursor)
            elif key in _ARGUMENT_KEYS:
                arguments = yield from collect(read_value, cursor)
            elif key in _IGNORED_KEYS or (self._marked and not calls.open):
                has_stray_key |= key not in _IGNORED_KEYS
                yield from collect(read_value, cursor)
            else:  # It may be an argument that a misplaced bracket has left outside.
                raise MalformedError("the end of the call")
            if not (yield from cursor.take_mark(",")):
                if not (yield from cursor.take_mark("}")) and not calls.open:
                    raise MalformedError("}")
                break
        if not calls.open:
            if not isinstance(name, str) or (arguments is None and not self._marked):
                raise MalformedError("a name")
            self._start(name)
            if arguments is None and has_stray_key:  # It would run without what the model meant.
                raise MalformedError('the key "arguments"')
            # Some models put the arguments in a string, as OpenAI's API does.
            plain = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
            calls.add(arguments if isinstance(arguments, str) else plain)

    def _start(self, name: str, own_id: str | None = None) -> None:
        if not self._marked and name not in self._calls.tools:
            raise MalformedError("the name of a tool")
        self._on_call()
        # An id that the model wrote is kept, so that the next prompt has the text that is cached.
        self._calls.start(name, f"call_{own_id}" if SHORT_ID.fullmatch(own_id or "") else None)

    def _skip_unfinished(self, shape: str) -> bool:
        """Whether the model ended its reply within `shape`, or before it. If so, consume that."""
        text = self._cursor.text
        begun = (each.fullmatch(text[:-1], partial=True) for each in patterns_of(shape))
        if ended := text.endswith(END) and any(begun):
            self._cursor.text = END
        return ended

    def _give_up(self, tail: str, expected: str) -> Step[None]:
        """End a call that cannot be read. The rest of its text is shown among its arguments."""
        last_line = variants(tail)[0].strip().rpartition("\n")[2]
        marks = [last_line] if last_line else [*triggers(self._format), self._format.closes[1:]]
        marks = [mark for mark in marks if mark]
        ends = [pattern(regex.escape(mark)) for mark in marks]
        try:
            yield from self._cursor.until("".join(m[0] for m in marks), ends, self._calls.add)
        except CutShortError:
            self._calls.end(CUT_SHORT)
            raise
        self._cursor.text = self._cursor.text.removeprefix(last_line)
        self._calls.end(f"The call is not well formed: {expected} was expected.")
