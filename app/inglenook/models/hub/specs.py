"""What the user typed or pasted to name a model on Hugging Face."""

import re
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from inglenook_engine.errors import InglenookError

_WORD = r"\w(?:[\w.-]{0,94}\w)?"
REPO = re.compile(rf"{_WORD}/{_WORD}", re.ASCII)
_SHORT = re.compile(rf"({REPO.pattern})(?::([\w.+-]{{1,200}}))?", re.ASCII)
_SITE = re.compile(r"(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/|hf://", re.IGNORECASE)


class Spec(Struct, frozen=True, omit_defaults=True):
    repo: str
    quantisation: str = ""
    file: str = ""
    """The path in the repository that a link names."""
    revision: str = "main"

    def __str__(self) -> str:
        return f"{self.repo}:{self.quantisation}" if self.quantisation else self.repo


def parse(text: str) -> Spec:
    if spec := try_parse(text):
        return spec
    raise InglenookError(
        f"{text[:200]!r} does not name a model on Hugging Face. "
        "Give OWNER/REPOSITORY, OWNER/REPOSITORY:QUANTISATION or a link to one."
    )


def try_parse(text: str) -> Spec | None:
    text, rest = text.strip(), []
    if site := _SITE.match(text):
        steps = [unquote(step) for step in urlsplit(f"/./{text[site.end() :]}").path.split("/")]
        text, rest = "/".join(steps[2:4]), steps[4:]
    if not (short := _SHORT.fullmatch(text)) or short[1].startswith(("datasets/", "spaces/")):
        return None
    quantisation = (short[2] or "").upper().removeprefix("LATEST")
    if len(rest) < 2 or rest[0] not in ("blob", "resolve", "tree") or not rest[1].strip("."):
        return Spec(short[1], quantisation)
    file = "/".join(rest[2:])
    return Spec(short[1], quantisation, file if file.lower().endswith(".gguf") else "", rest[1])
