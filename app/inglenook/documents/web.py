"""The text of a web page, as a reader sees it."""

import re
from html.parser import HTMLParser

_UNSEEN = {"script", "style", "template", "noscript", "svg"}
_LINES = {"br", "li", "tr", "dt", "dd", "div", "option"}
_BLOCKS = {
    *("title", "p", "pre", "blockquote", "table", "caption", "ul", "ol", "dl", "hr", "figure"),
    *("section", "article", "aside", "header", "footer", "nav", "main", "form", "summary"),
    *(f"h{level}" for level in range(1, 7)),
}
_SPACE = re.compile(r"\s+")


def web_text(markup: str) -> str:
    reader = _TextExtractor()
    reader.feed(markup)
    reader.close()
    return "".join(reader.pieces)


class _TextExtractor(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._unseen = self._preformatted = 0
        self._gap = ""
        """The separator to write before the next words: the widest break since the last ones."""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._tag(tag, 1)
        if tag in ("td", "th") and "\n" not in self._gap:
            self._gap = " | "

    def handle_endtag(self, tag: str) -> None:
        self._tag(tag, -1)

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if not self._preformatted:
            data = _SPACE.sub(" ", data)
        if words := data if self._preformatted else data.strip():
            gap = self._gap or " " * (words[0] != data[0])
            self.pieces += gap if self.pieces else "", words
            self._gap = " " * (words[-1] != data[-1])
        elif data:
            self._gap = self._gap or " "

    def _tag(self, tag: str, step: int) -> None:
        self._unseen = max(0, self._unseen + step * (tag in _UNSEEN))
        self._preformatted = max(0, self._preformatted + step * (tag == "pre"))
        if tag in _BLOCKS:
            self._gap = "\n\n"
        elif tag in _LINES and self._gap != "\n\n":
            self._gap = "\n"
