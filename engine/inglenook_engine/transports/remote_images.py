"""Images in a request to a remote model, where they travel as data URLs."""

import base64
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from inglenook_engine.images.pictures import media_type, parts_of, size_of
from inglenook_engine.requests import Image, Request, Turn
from inglenook_engine.text.tokens import well_formed

Message = dict[str, Any]

_TOKEN_SIDE = 28
"""In pixels. Of the usual models, Qwen2.5's tokens are the smallest, so its count errs high."""
_FEWEST_TOKENS, _MOST_TOKENS = 300, 4096
_DATA = re.compile(r'(?<="url": "data:image/)(png|jpeg);base64,[^"]*')


def with_images(turns: Sequence[Turn], messages: Sequence[Message]) -> Iterator[Message]:
    """The turns' messages, which so far hold only text, with the images put in.

    The API takes no image in a tool's result, so those follow the results, in a user's message.
    """
    from_tools: list[Message] = []
    for turn, message in zip(turns, messages, strict=True):
        if from_tools and turn.role != "tool":
            yield {"role": "user", "content": from_tools}
            from_tools = []
        if turn.images and turn.role == "tool":
            images = (part for part in parts_of(turn) if isinstance(part, Image))
            from_tools += _content([f"From the result of the call {turn.call_id}:", *images])
        elif turn.images:
            message["content"] = _content(parts_of(turn))
        yield message
    if from_tools:
        yield {"role": "user", "content": from_tools}


def estimate_image_tokens(request: Request) -> int:
    sizes = (size_of(image) for turn in request.messages for image in turn.images)
    tokens = (math.ceil(width * height / _TOKEN_SIDE**2) for width, height in sizes)
    return sum(min(max(count, _FEWEST_TOKENS), _MOST_TOKENS) for count in tokens)


def without_image_data(sent: str) -> str:
    """A request's formatted JSON, short enough to show and to store."""
    return _DATA.sub(lambda data: f"{data[1]};base64,[{len(data[0]) * 3 // 4096:,} kB]", sent)


def _content(parts: Iterable[str | Image]) -> list[Message]:
    return [
        {"type": "text", "text": well_formed(part)}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": _data_url(part)}}
        for part in parts
    ]


def _data_url(image: Image) -> str:
    return f"data:{media_type(image)};base64,{base64.b64encode(image.content).decode()}"
