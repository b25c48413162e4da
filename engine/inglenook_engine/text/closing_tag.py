"""Finds the tag that ends a stretch of a reply, and passes over one that the model only quotes."""

import re

from inglenook_engine.text.stop_strings import StopMatcher

_SPAN_LIMIT = 200
_FENCE_LIMIT = 2000
"""A quotation that is still open this many characters after the tag was never one."""
_QUOTES = {"`": "`", '"': '"', "'": "'", "“": "”", "‘": "’", "「": "」"}
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})([^`\n]*)")
_FENCE_LINE = re.compile(rf"\n{_FENCE.pattern}\n")
_CODE_SPAN = re.compile(r"(?<!`)(`+)[^`]+\1(?!`)")


class ClosingTag:
    """Searches text that arrives in pieces. The result does not depend on where it was cut.

    A tag is quoted if a code span, a fence or quotation marks open before it and close after it.
    Both sides count, since models leave marks open, and that must not cost them their answer.
    """

    def __init__(self, *tags: str, quotable: bool = True) -> None:
        self._matcher, self._quotable = StopMatcher(tags), quotable
        self._held = ""
        self._tag = ""
        """The tag that was found last."""
        self._after: str | None = None
        """The text after that tag, for as long as it is not known whether the tag is quoted."""
        self._line: list[str] = []
        self._fence = ""

    def feed(self, text: str, last: bool = False) -> tuple[str, str | None]:
        """Return the text that is safe to show, and what follows the closing tag, or None.

        With `last`, no more text will come, so nothing is held back.
        """
        shown = ""
        while True:
            if self._after is None:
                before, self._after = self._matcher.feed(text)
                self._held = (self._held + text)[len(before) :]
                self._read(before)
                shown += before
                if self._after is None:
                    return shown + (self._matcher.flush() if last else ""), None
                self._tag, self._held = self._held.removesuffix(self._after), ""
            else:
                self._after += text
            line = "".join(self._line)
            quoted = self._quotable and self._is_quoted(line, self._after + "\n" * last)
            if quoted is None and not last:
                return shown, None
            text, self._after = self._after, None
            if not quoted:
                return shown, text
            self._read(self._tag)
            shown += self._tag

    @property
    def undecided(self) -> bool:
        """Whether a tag was found, and more text must tell if it is quoted."""
        return self._after is not None

    def release(self) -> str:
        """Give the search up, and return the text that was held back."""
        return self._held if self._after is None else self._tag + self._after

    def _read(self, text: str) -> None:
        *ended, rest = text.split("\n")
        for end in ended:
            if fence := _FENCE.fullmatch("".join(self._line) + end):
                self._fence = "" if self._ends_fence(fence) else self._fence or fence[1]
            self._line.clear()
        self._line.append(rest)

    def _ends_fence(self, fence: re.Match[str]) -> bool:
        return bool(self._fence) and fence[1].startswith(self._fence) and not fence[2].strip()

    def _is_quoted(self, line: str, after: str) -> bool | None:
        """Whether the tag between `line` and `after` is quoted. None if more text must tell."""
        if self._fence:
            if fence := _FENCE_LINE.search(after, 0, _FENCE_LIMIT):
                return self._ends_fence(fence)
            return None if len(after) < _FENCE_LIMIT else False
        line = _CODE_SPAN.sub("code", line[-_SPAN_LIMIT:])
        rest, newline, _ = after[:_SPAN_LIMIT].partition("\n")
        complete = bool(newline) or len(after) >= _SPAN_LIMIT
        verdicts = [
            _closes(closes, rest, complete)
            for opens, closes in _QUOTES.items()
            if _is_open(opens, closes, line)
        ]
        return True if any(verdicts) else None if None in verdicts else False


class LoneClosingTag(ClosingTag):
    """A closing tag in text that no tag opened. That text may be an answer about such tags."""

    def __init__(self, openings: dict[str, str]) -> None:
        """`openings` gives the opening tag of each closing tag."""
        super().__init__(*openings)
        self._openings = openings
        self._before: list[str] = []

    def _read(self, text: str) -> None:
        super()._read(text)
        self._before.append(text)

    def _is_quoted(self, line: str, after: str) -> bool | None:
        before = "".join(self._before)
        if before.count(self._openings[self._tag]) > before.count(self._tag):
            return True
        if re.fullmatch(r"[\w,] ", line[-2:]):  # It may be a word in a sentence.
            if not after:
                return None
            if after[0] in " .,;:)":
                return True
        return super()._is_quoted(line, after)


def _is_open(opens: str, closes: str, line: str) -> bool:
    before, found, inside = line.rpartition(opens)
    if not found or closes in inside or inside[:1].isspace():
        return False
    return opens != closes or opens == "`" or not before or before[-1] in " \t([{=:*"


def _closes(mark: str, text: str, complete: bool) -> bool | None:
    """Whether the first `mark` in `text` ends a quotation, rather than starting another."""
    inside, found, following = text.partition(mark)
    if not found or not (following or complete):
        return False if complete else None
    word_follows = following[:1].isascii() and following[:1].isalnum()
    return not inside[-1:].isspace() and not word_follows
