"""Carries a prompt's images through the chat template as marks, then puts spans in their places."""

import re
from collections.abc import Callable

import xxhash

from inglenook_engine.errors import RequestError
from inglenook_engine.images.pictures import parts_of, size_of
from inglenook_engine.images.spans import Tile, TileSpan, is_image
from inglenook_engine.images.vision import Vision
from inglenook_engine.requests import Image, Turn

_EDGE = "\udffd"
"""It is a lone surrogate, so no message can contain it once that is well formed."""
MARK = re.compile(f"{_EDGE}([0-9]+){_EDGE}")


class PromptImages:
    """The images of one prompt."""

    def __init__(self, vision: Vision | None) -> None:
        self.spans: list[TileSpan] = []
        self._vision = vision
        self._images: list[tuple[Image, tuple[int, int]]] = []

    def marked(self, turn: Turn, shield: Callable[[str], str]) -> str:
        """The turn's shielded text, with a mark for each image."""
        parts = parts_of(turn)
        return "".join(shield(p) if isinstance(p, str) else self._mark(p) for p in parts)

    def described(self, text: str) -> str:
        """The rendered text as the user is shown it."""

        def describe(mark: re.Match[str]) -> str:
            width, height = self._images[number := int(mark[1])][1]
            return f"[Image {number + 1}: {width} x {height}]"

        return MARK.sub(describe, text)

    def append_tokens(
        self, tokens: list[int], text: str, encode: Callable[[str], list[int]]
    ) -> None:
        """Tokenise the rendered text, and note where the spans fall."""
        first, *rest = MARK.split(text)
        numbers = [*map(int, rest[::2])]
        tokens += encode(first)
        for number, following in zip(numbers, rest[1::2], strict=True):
            self._append_image(tokens, *self._images[number])
            tokens += encode(following)
        # The reply is sampled from the last token, so that must be text.
        if len(set(numbers)) < len(self._images) or (tokens and is_image(tokens[-1])):
            raise RequestError(
                "The model's chat template has no place for one of this chat's images. "
                "Start a new chat, or choose another model."
            )

    def _mark(self, image: Image) -> str:
        self._images.append((image, size_of(image)))
        return f"{_EDGE}{len(self._images) - 1}{_EDGE}"

    def _append_image(self, tokens: list[int], image: Image, size: tuple[int, int]) -> None:
        assert self._vision
        content, number = xxhash.xxh3_128_hexdigest(image.content), 0
        for part in self._vision.layout(*size):
            if isinstance(part, Tile):
                key = f"{content} {number} {self._vision.key}".encode(errors="replace")
                self.spans.append(span := TileSpan(len(tokens), part, image, number, key))
                tokens += span.tokens()
                number += 1
            else:
                tokens += part
