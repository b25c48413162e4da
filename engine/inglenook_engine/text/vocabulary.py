"""What the text layer needs to know about a model's tokens."""

from collections.abc import Mapping, Set
from typing import Protocol


class Vocabulary(Protocol):
    """A model's tokens. Thread-safe."""

    bos: int | None
    """The token that must open every prompt, or None if the model asks for none."""
    bos_text: str
    eos_text: str
    special: Mapping[str, int]
    """The tokens that structure a chat, by spelling. A message's text cannot produce them."""
    control: Set[int]
    """The special tokens that the model's file marks as control tokens. `<think>` is often not."""
    infill: tuple[str, ...]
    """The special tokens before a prefix, a suffix and the middle, or () if it lacks any."""

    def tokenize(self, text: str, *, special: bool = True) -> list[int]:
        """Tokenise, adding no BOS. Without `special`, a control token's spelling is plain text."""

    def piece(self, token: int) -> bytes:
        """The token's bytes, which may be part of a character. A control token is spelt out."""

    def is_end(self, token: int) -> bool:
        """Whether the token ends a reply."""
