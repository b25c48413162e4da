"""What the text layer needs to know about a model's tokens."""

from collections.abc import Mapping, Set
from typing import Protocol


class Vocabulary(Protocol):
    """Safe to use from several threads at once."""

    bos: int | None
    """The token that must open every prompt, or None if the model asks for none."""
    bos_text: str
    eos_text: str
    special: Mapping[str, int]
    """By spelling, the tokens that give a chat its structure. Messages cannot produce them."""
    control: Set[int]
    """Those of them that are not meant to be read, unlike a think tag."""

    def tokenize(self, text: str, *, special: bool = True) -> list[int]:
        """Adds no BOS. Without `special`, the spelling of a `control` token is plain text."""

    def piece(self, token: int) -> bytes:
        """The token's bytes, which may be part of a character. A control token is spelt out."""

    def is_end(self, token: int) -> bool:
        """Whether the token ends a reply."""
