"""Incremental Markdown parsing, so that the cost of a token does not grow with the reply."""

from msgspec import Struct

from inglenook.chats.markdown.blocks import RowBuilder, RowStart
from inglenook.chats.markdown.rows import Row

OPEN_CHARACTERS = 160
"""Resuming inside a block costs a second parse, so it is tried only to save more text than this."""
LONGEST_OPENING = 300
MOST_TO_RECOLOUR = 60_000


class ResumePoint(Struct, frozen=True):
    """The rows before `row` are final. Parsing `opening + text[offset:]` gives the rest."""

    row: int = 0
    offset: int = 0
    opening: str = ""
    folds: int = 0


class StreamingParser:
    """Keeps the rows that more text cannot change, and parses only what follows them.

    To resume inside a list, quote, fence or table, it parses the few lines that opened them, and
    then the rest. To resume inside a paragraph, it puts a letter before the rest, so that the rest
    cannot be read as the start of a block: L at the start of a line, and W within one.
    """

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._text = ""
        self._resume = ResumePoint()
        self._before_code: ResumePoint | None = None

    def update(self, text: str, *, writing: bool) -> int:
        """Bring `rows` up to date with `text`, and return the first that may have changed."""
        if not text.startswith(self._text):
            self._resume, self._before_code = ResumePoint(), None
        self._text = text
        if not writing and self._before_code:
            # Colour the code block again from its start. A lexer that resumed in the middle lacked
            # context, such as being inside <script>.
            if len(text) - self._before_code.offset < MOST_TO_RECOLOUR:
                self._resume = self._before_code
            self._before_code = None
        first = self._resume.row
        del self.rows[first:]
        builder = self._parse(self._resume, self.rows, writing)
        if writing:
            self._settle(builder)
        return first

    def _parse(self, resume: ResumePoint, rows: list[Row], writing: bool) -> RowBuilder:
        source = resume.opening + self._text[resume.offset :]
        return RowBuilder(
            source, resume.opening.count("\n"), rows, writing=writing, folds=resume.folds
        )

    def _settle(self, builder: RowBuilder) -> None:
        # The last lines are not final, because a line's meaning can depend on the next: a table's
        # header is a paragraph until its delimiter row arrives.
        complete = len(builder.lines) - 3
        starts = [
            start
            for start in builder.row_starts
            if start.row > self._resume.row
            and (start.line <= complete or (start.column or 0) > LONGEST_OPENING)
        ]
        if outermost := [start for start in starts if not start.needs]:
            best = self._resume_at(outermost[-1], builder)
        else:
            best = self._resume
        if starts and starts[-1].needs and len(self._text) - best.offset > OPEN_CHARACTERS:
            inner = self._resume_at(starts[-1], builder)
            if self._gives_same_rows(inner):
                if starts[-1].in_code:
                    self._before_code = self._before_code or best
                best = inner
        self._resume = best

    def _resume_at(self, start: RowStart, builder: RowBuilder) -> ResumePoint:
        lines = builder.lines
        kept = set(start.needs)
        # Also keep any blank line above each kept line, or that line would be parsed as a
        # continuation of the paragraph before it.
        apart = [*kept, start.line] if kept and not start.in_code else list(kept)
        kept |= {number - 1 for number in apart if number and not lines[number - 1].strip(" >")}
        opening = "".join(lines[number][:LONGEST_OPENING] + "\n" for number in sorted(kept))
        if start.column is not None:
            opening += "L" if self.rows[start.row].joins == "line" else "W"
        position = builder.offset(start.line) + (start.column or 0)
        offset = self._resume.offset + position - len(self._resume.opening)
        return ResumePoint(start.row, offset, opening, start.folds)

    def _gives_same_rows(self, resume: ResumePoint) -> bool:
        rows = self.rows[: resume.row]
        self._parse(resume, rows, True)
        return _uncoloured(rows[resume.row :]) == _uncoloured(self.rows[resume.row :])


def _uncoloured(rows: list[Row]) -> list[object]:
    return [(row.nesting, row.text) if row.kind == "code" else row for row in rows]
