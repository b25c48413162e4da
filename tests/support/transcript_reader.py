"""Making messages, and reading a transcript as a user sees it."""

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QAbstractButton, QLabel

from inglenook.chats.records import Message, plain_steps
from inglenook.ui.transcript.message import MessageView


def reply(text="", name="reply", reasoning="", **fields):
    fields.setdefault("steps", plain_steps(text, reasoning, fields.get("report")))
    return Message(id=name, parent=None, role="assistant", created=0, **fields)


def mine(text, name="mine", **fields):
    return Message(id=name, parent=None, role="user", steps=plain_steps(text), created=0, **fields)


def chat(count):
    return [
        (reply if n % 2 else mine)(f"Message {n}. " * (1 + n % 7 * 6), str(n)) for n in range(count)
    ]


def views(transcript):
    built = transcript.findChildren(MessageView)
    return {view.display.message.id: view for view in built if view.isVisible()}


def on_screen(transcript):
    """The top of each message that can be seen."""
    area = transcript.viewport().rect()
    return {name: v.y() for name, v in views(transcript).items() if v.geometry().intersects(area)}


def body_of(transcript, name="reply"):
    """The widget of a message's first text step."""
    texts = views(transcript)[name].texts
    return next((text for text in texts if text.accessibleName() != "Reasoning"), None)


def text_of(transcript, name="reply"):
    body = body_of(transcript, name)
    return body.toPlainText() if body else ""


def labels(widget):
    return [label.text() for label in widget.findChildren(QLabel) if label.isVisible()]


def button(widget, name):
    shown = (each for each in widget.findChildren(QAbstractButton) if each.isVisible())
    return next((each for each in shown if name in (each.text(), each.accessibleName())), None)


def current_match(transcript, name):
    """The text of the brightest highlight, if it is on the screen."""
    texts = views(transcript)[name].texts
    for body, mark in ((text, each) for text in texts for each in text.extraSelections()):
        if mark.format.background().color().name() == "#b8480f":
            y = body.mapTo(transcript, QPoint(0, body.cursorRect(mark.cursor).center().y())).y()
            return mark.cursor.selectedText() if 0 < y < transcript.height() else None
    return None
