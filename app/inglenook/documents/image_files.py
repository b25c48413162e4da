"""Image files and scanned pages as attachments. This runs in the helper that reads files."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from inglenook.documents.records import Attachment, Document, document_id
from inglenook.images.decoding import Decoded, decode, encode
from inglenook.images.records import ImageData, ImageInfo
from inglenook.images.signatures import format_of
from inglenook.images.sizes import Size, usual_tokens

MOST_SCANNED_PAGES = 100
"""How many of a file's scanned pages are kept as images. The rest count as unread."""
_PAGE_PIXELS = 2_200_000
"""An A4 page at 150 dots an inch, at which small print is still legible."""
_LONGEST_SIDE = 4096

Page = tuple[ImageInfo, ImageData]


def read_image(
    content: bytes, name: str, on_progress: Callable[[float], object] = lambda _: None
) -> Document:
    """An animation gives its first frame. A TIFF of several pages is a scanned document."""
    first = decode(content, name)
    kind = format_of(content)
    if kind == "TIFF" and first.frames > 1:
        pages, count = [], min(first.frames, MOST_SCANNED_PAGES)
        for frame in range(count):
            pages.append(decode(content, name, _page_size, frame).for_chat(frame + 1))
            on_progress(len(pages) / count)
        return scanned_document(name, first.frames, first.frames, pages)
    info, data = first.for_chat()
    attachment = Attachment(
        document=document_id("", [info]),
        name=name,
        characters=0,
        tokens=usual_tokens(*info.size),
        unread=(("frames", first.frames - 1),) if first.frames > 1 else (),
        images=(info,),
    )
    return Document(attachment, "", images=(data,))


def scanned_document(name: str, pages: int, scanned: int, images: Sequence[Page]) -> Document:
    """A document that has no text at all."""
    infos = tuple(info for info, _ in images)
    attachment = Attachment(
        document=document_id("", infos),
        name=name,
        characters=0,
        tokens=sum(usual_tokens(*info.size) for info in infos),
        pages=pages,
        scanned_pages=scanned,
        images=infos,
    )
    return Document(attachment, "", images=tuple(data for _, data in images))


def render_page(page: Any, number: int) -> Page:
    """A page of a PDF, as pypdfium2 has it."""
    image = page.render(scale=_page_scale(*page.get_size())).to_pil().convert("RGB")
    return Decoded(encode(image, photo=True), *image.size).for_chat(number)


def _page_scale(width: float, height: float) -> float:
    return min(math.sqrt(_PAGE_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))


def _page_size(width: int, height: int) -> Size:
    scale = min(_page_scale(width, height), 1)
    return max(1, round(width * scale)), max(1, round(height * scale))
