"""Parsing a reply as it grows, at a cost that does not grow with it."""

from msgspec import Struct

from inglenook.ui.transcript.blocks import Blocks, Seam
from inglenook.ui.transcript.rows import Row

OPEN_CHARACTERS = 160
"""With less than this to parse again, a seam inside a block is not worth checking."""
LONGEST_OPENING = 300
MOST_TO_RECOLOUR = 60_000


class Resume(Struct, frozen=True):
    """The rows before `row` are final, and `opening + text[offset:]` gives the others."""

    row: int = 0
    offset: int = 0
    opening: str = ""


class Parser:
    """Keeps the rows that more text cannot change, and parses only from there.

    To resume inside a list, quote, fence or table, it parses the few lines that opened them,
    and then the rest. Inside a paragraph the rest follows a letter, which keeps it from starting
    a block: L at the start of a line, and W within one.
    """

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._text = ""
        self._resume = Resume()
        self._before_code: Resume | None = None

    def update(self, text: str, *, writing: bool) -> int:
        """Bring `rows` up to date with `text`, and return the first that may have changed."""
        if not text.startswith(self._text):
            self._resume, self._before_code = Resume(), None
        self._text = text
        if not writing and self._before_code:
            # A lexer that began in mid-block did not know that it was, say, inside <script>.
            if len(text) - self._before_code.offset < MOST_TO_RECOLOUR:
                self._resume = self._before_code
            self._before_code = None
        first = self._resume.row
        del self.rows[first:]
        blocks = self._parse(self._resume, self.rows, writing)
        if writing:
            self._settle(blocks)
        return first

    def _parse(self, resume: Resume, rows: list[Row], writing: bool) -> Blocks:
        source = resume.opening + self._text[resume.offset :]
        return Blocks(source, resume.opening.count("\n"), rows, writing=writing)

    def _settle(self, blocks: Blocks) -> None:
        # A line's meaning can depend on the next one, as a table's head does.
        complete = len(blocks.lines) - 3
        seams = [
            seam
            for seam in blocks.seams
            if seam.row > self._resume.row
            and (seam.line <= complete or (seam.column or 0) > LONGEST_OPENING)
        ]
        if outermost := [seam for seam in seams if not seam.needs]:
            best = self._resume_at(outermost[-1], blocks)
        else:
            best = self._resume
        if seams and seams[-1].needs and len(self._text) - best.offset > OPEN_CHARACTERS:
            inner = self._resume_at(seams[-1], blocks)
            if self._gives_same_rows(inner):
                if seams[-1].in_code:
                    self._before_code = self._before_code or best
                best = inner
        self._resume = best

    def _resume_at(self, seam: Seam, blocks: Blocks) -> Resume:
        lines = blocks.lines
        kept = set(seam.needs)
        # A blank line above each keeps it from reading as more of the paragraph before.
        apart = [*kept, seam.line] if kept and not seam.in_code else list(kept)
        kept |= {number - 1 for number in apart if number and not lines[number - 1].strip(" >")}
        opening = "".join(lines[number][:LONGEST_OPENING] + "\n" for number in sorted(kept))
        if seam.column is not None:
            opening += "L" if self.rows[seam.row].joins == "line" else "W"
        position = blocks.offset(seam.line) + (seam.column or 0)
        return Resume(seam.row, self._resume.offset + position - len(self._resume.opening), opening)

    def _gives_same_rows(self, resume: Resume) -> bool:
        rows = self.rows[: resume.row]
        self._parse(resume, rows, True)
        return _uncoloured(rows[resume.row :]) == _uncoloured(self.rows[resume.row :])


def _uncoloured(rows: list[Row]) -> list[object]:
    return [(row.place, row.text) if row.kind == "code" else row for row in rows]
