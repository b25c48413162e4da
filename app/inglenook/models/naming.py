"""What the names of model files say: the model and its quantisation."""

import re

_PART = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)", re.IGNORECASE)
_QUANTISATION = re.compile(
    r"(?<![a-z0-9])(?:UD-)?"
    r"(?:[IT]?Q[1-8](?:_(?:[0-8]|K|NL|X{0,2}[SML]|P))+|BF16|FP?(?:16|32)|MXFP4(?:_MOE)?|NVFP4)"
    r"(?![a-z0-9])",
    re.IGNORECASE,
)
_EMPTY_WORDS = {
    *("model", "models", "ggml", "gguf", "bin", "hf", "llm", "weights", "checkpoint", "unsloth"),
    *("merged", "converted", "final", "out", "output", "tmp", "download", "downloads", "desktop"),
}


def stem(name: str) -> str:
    """A file's name without its part number and its extension."""
    return re.sub(r"(?i)\.gguf$", "", _PART.sub("", name))


def quantisation_in(name: str) -> str:
    found: list[str] = _QUANTISATION.findall(name)
    return found[-1].upper().replace("FP16", "F16").replace("FP32", "F32") if found else ""


def bits(quantisation: str) -> int:
    """The whole bits for each weight that a quantisation's name states, or 0."""
    return int(found[0]) if (found := re.search(r"\d+", quantisation)) else 0


def title(name: str, declared: object = None) -> str:
    """A name without the quantisation, which is shown beside it.

    The name that a header `declared` is often a build folder's or the base model's, so it serves
    only for a file whose own name says nothing.
    """
    if isinstance(declared, str) and _says_something(declared) and not _says_something(name):
        name = readable(declared.strip().rpartition("/")[2][:80]) or name
    bare = re.sub(r"(?i)[-_.]gguf\b", "", _QUANTISATION.sub("", name))
    return re.sub(r"[-_.]{2,}", "-", bare).strip("-_.: ") or name


def readable(name: str) -> str:
    """Return the name with plain spaces and no control characters, so that it can be typed."""
    return "".join(c if c.isprintable() else "_" for c in re.sub(r"[^\S\n\r\t]", " ", name))


def _says_something(name: str) -> bool:
    rest = re.sub(r"sha256|[0-9a-f]{12,}", "", _QUANTISATION.sub("", name).lower())
    return not _EMPTY_WORDS.issuperset(re.findall(r"[^\W\d_]{2,}", rest))


def labels(path: str) -> set[str]:
    """What may follow the colon of REPO:QUANT to mean this file, in capitals."""
    quantisation = quantisation_in(path)
    return {quantisation, quantisation.removeprefix("UD-"), stem(path.rpartition("/")[2]).upper()}
