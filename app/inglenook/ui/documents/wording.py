"""The labels for attachments, for passages, and for how much of a file was read."""

from collections.abc import Sequence

from PySide6.QtCore import QCoreApplication

from inglenook.documents.records import Attachment, Share, SourcePassage, unread_parts


def _tr(text: str) -> str:
    return QCoreApplication.translate("Documents", text)


def grouped(files: Sequence[Attachment]) -> list[tuple[str, list[Attachment]]]:
    """Group the files of an attached folder under its name. A lone file is its own group."""
    groups: dict[str, list[Attachment]] = {}
    for file in files:
        groups.setdefault(file.name.partition("/")[0], []).append(file)
    return [*groups.items()]


def size(files: Sequence[Attachment]) -> str:
    tokens = sum(file.tokens for file in files if file.characters)
    rounded = f"{tokens / 1024:,.1f}".removesuffix(".0") + "k" if tokens >= 1000 else str(tokens)
    # What an image costs depends on the model, so only the meter says it.
    facts = [_tr("~{} tokens").format(rounded)] if any(f.characters for f in files) else []
    if len(files) > 1:
        facts.insert(0, _tr("{:,} files").format(len(files)))
    elif files[0].pages > 1:
        facts.insert(0, _tr("{:,} pages").format(files[0].pages))
    elif files[0].is_image:
        facts.append("{:,} × {:,}".format(*files[0].images[0].size))
    if scanned := sum(file.scanned_pages for file in files):
        facts.append(_tr("scanned pages: {:,}").format(scanned))
    if unread := sum(count for file in files for _, count in file.unread):
        facts.append(_tr("parts unread: {:,}").format(unread))
    if len(files) == 1 and files[0].encoding:
        facts.append(_tr("read as {}").format(files[0].encoding))
    elif any(file.encoding for file in files):
        facts.append(_tr("encoding guessed"))
    return " · ".join(facts)


def doubts(file: Attachment) -> str:
    """What the user should know of how a file was read, or "" if it was read whole and surely."""
    sentences = []
    if file.encoding:
        guess = _tr("Its encoding was guessed as {}. If letters look wrong, save it as UTF-8.")
        sentences.append(guess.format(file.encoding))
    if file.unread:
        sentences.append(_tr("Could not be read: {}.").format(unread_parts([file])))
    return " ".join(sentences)


def page(number: int) -> str:
    return _tr("page {:,}").format(number)


def first_frame() -> str:
    return _tr("first frame only")


def where(source: SourcePassage) -> str:
    if source.page:
        return page(source.page)
    return _tr("line {:,}").format(source.line) if source.line else ""


def share(read: Share) -> str:
    if not read.of_passages:
        if read.file.unread:
            return _tr("Its text only")
        scanned = read.pages_unseen
        if read.file.images and not read.characters:
            return _tr("{:,} of {:,} pages").format(read.pages_seen, read.file.pages)
        return _tr("All but scanned pages ({:,})").format(scanned) if scanned else _tr("All of it")
    percent = "<1%" if 0 < read.fraction < 0.01 else f"{read.fraction:.0%}"
    return _tr("{} of {:,} passages · {}").format(read.passages, read.of_passages, percent)
