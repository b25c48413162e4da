"""Chats and messages, as plain records."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta, Struct

from inglenook.chats.calls.step import CallStep
from inglenook.clean_text import json_text
from inglenook.documents.records import Attachment, Coverage
from inglenook.images.records import ImageInfo
from inglenook_engine.requests import Effort, Sampling

MessageState = Literal["complete", "writing", "stopped", "length", "failed", "interrupted"]
"""`length` reached the token limit or the context's end; `interrupted` was cut by a crash."""


class ChatSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    system_prompt: str = ""
    sampling: Sampling = Sampling()
    thinking: bool = True
    reasoning_effort: Effort | None = None
    json_schema: str | None = None
    """The schema, as text, that answers are made to fit."""
    tools: tuple[str, ...] = ()
    """The names of the built-in tools and the servers that are on."""
    require_call: bool = False
    """Whether each reply must begin by calling a tool, which helps a model that never does."""
    summarise: bool = True
    """Whether messages that no longer fit the context are summarised, or only left out."""

    def checked(self) -> Self:
        """These settings, fit to store. Raises if a sampling value is out of range."""
        self.sampling.check()
        return msgspec.json.decode(json_text(self), type=type(self))


class QueuedMessage(Struct, frozen=True, omit_defaults=True):
    """A message of the user's that is not in the branch yet."""

    id: str
    """The same in every chat that the message was sent to."""
    text: str
    attachments: tuple[Attachment, ...] = ()
    read_all: bool = False


class Chat(Struct, frozen=True, kw_only=True):
    id: str
    title: str = ""
    created: float
    updated: float
    pinned: bool = False
    trashed: float | None = None
    model: str | None = None
    settings: ChatSettings = ChatSettings()
    leaf: str | None = None
    """The id of the last message of the branch that is showing."""
    draft: str = ""
    attached: tuple[Attachment, ...] = ()
    """The draft's files."""
    queued: tuple[QueuedMessage, ...] = ()
    """What was sent during a reply, and waits. See `MessageQueue`."""
    edits: dict[str, str] = {}
    """By message id, the text of each edit that is neither confirmed nor cancelled yet."""
    named: bool = False
    """The user chose the title, so no model replaces it."""
    project: str | None = None
    """Its project's id. Empty once the user has taken it out, so that no import puts it back."""
    archived: bool = False

    @property
    def has_unsent(self) -> bool:
        return bool(self.draft or self.attached or self.queued)

    @property
    def unsent_files(self) -> list[Attachment]:
        """The files of the draft and of the queued messages."""
        return [*self.attached, *(file for each in self.queued for file in each.attachments)]


class ChatSummary(Struct, frozen=True):
    """A chat as lists show it. The title is empty until there is a message."""

    id: str
    title: str
    created: float
    updated: float
    pinned: bool
    trashed: float | None
    model: str | None
    named: bool
    project: str | None = None
    archived: bool = False


class SentImage(Struct, frozen=True, array_like=True):
    """An image in a prompt, and the size that it was scaled to."""

    id: str
    width: Annotated[int, Meta(ge=1, lt=2**16)]
    height: Annotated[int, Meta(ge=1, lt=2**16)]


class ReplyReport(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a reply was written. Its exact prompt is stored apart."""

    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    context: int = 0
    messages_sent: int = 0
    messages_left_out: int = 0
    messages_summarised: int = 0
    summary_problem: str = ""
    """Why the messages that were left out were not summarised, if that was tried."""
    first_sent: str | None = None
    """If old messages were left out or summarised: the id of the first one after the cut."""
    sampling: Sampling = Sampling()
    thinking: bool = True
    first_token_seconds: float | None = None
    tokens_per_second: float | None = None
    thinking_seconds: float | None = None
    coverage: Coverage | None = None
    """What the model read of the chat's files, if there are any."""
    tools: tuple[str, ...] = ()
    """The names of the tools that the model was offered."""
    tool_problems: tuple[str, ...] = ()
    """Why tools that are on were not offered."""
    made_to_answer: bool = False
    """Whether the last request allowed no call, because the model kept repeating one."""
    out_of_rounds: bool = False
    """Whether the reply ended at the limit on rounds of calls."""
    images_sent: tuple[SentImage, ...] = ()
    images_unseen: int = 0
    """How many images of the messages sent were left out, because the model cannot see."""


class Problem(Struct, frozen=True):
    """Why a reply failed, and the action that the window offers beside it."""

    message: str
    remedy: Literal["retry", "raise_context", "choose_model", "use_cpu"] = "retry"


class TextStep(Struct, frozen=True, tag="text"):
    """What the user typed, or a stretch of a reply's answer."""

    text: str


class ReasoningStep(Struct, frozen=True, tag="reasoning"):
    """A stretch of a reply's reasoning."""

    text: str
    seconds: float | None = None
    """How long the model reasoned. None until it stops, and for imported replies."""


Step = TextStep | ReasoningStep | CallStep


def with_calls_ended(
    steps: tuple[Step, ...], how: Literal["stopped", "interrupted"]
) -> tuple[Step, ...]:
    """The steps of a reply that has ended, in which no call still waits or runs."""
    return tuple(step.ended(how) if isinstance(step, CallStep) else step for step in steps)


def plain_steps(
    text: str, reasoning: str = "", report: ReplyReport | None = None
) -> tuple[Step, ...]:
    """The steps of the usual message: any reasoning, and then the answer."""
    steps = ReasoningStep(reasoning, report.thinking_seconds if report else None), TextStep(text)
    return tuple(step for step in steps if step.text)


class Summary(Struct, frozen=True, omit_defaults=True):
    """What a prompt holds in place of a branch's oldest messages."""

    text: str
    model: str = ""
    edited: bool = False
    cut_short: bool = False
    """Whether it reached its limit on tokens."""
    incomplete: bool = False
    """Whether some message was too long for the model to read all of it."""


class Message(Struct, frozen=True, kw_only=True):
    id: str
    parent: str | None
    role: Literal["user", "assistant"]
    steps: tuple[Step, ...] = ()
    """What the message holds, in the order in which it was written."""
    created: float
    state: MessageState = "complete"
    pinned: bool = False
    """Never left out when the chat outgrows the context."""
    model: str | None = None
    report: ReplyReport | None = None
    problem: Problem | None = None
    chosen: bool = True
    """True for the one sibling that was showing last, which the branch goes through."""
    attachments: tuple[Attachment, ...] = ()
    read_all: bool = False
    """Whether the reply takes notes on every part of long files, instead of searching them."""
    summary: Summary | None = None
    """Of this message and all that come before it."""

    @property
    def text(self) -> str:
        """The user's text, or the reply's answer without its reasoning and calls."""
        return self._joined(TextStep)

    @property
    def reasoning(self) -> str:
        return self._joined(ReasoningStep)

    @property
    def calls(self) -> list[CallStep]:
        return [step for step in self.steps if isinstance(step, CallStep)]

    @property
    def images(self) -> list[ImageInfo]:
        """The images of its files, and then those of its tools' results."""
        attached = [image for file in self.attachments for image in file.images]
        return attached + [image for call in self.calls for image in call.images]

    @property
    def is_plain(self) -> bool:
        """Whether `plain_steps` gives the steps back, so that they need not be stored as well."""
        return self.steps == plain_steps(self.text, self.reasoning, self.report)

    def _joined(self, kind: type[TextStep | ReasoningStep]) -> str:
        """The text of the steps of one kind. What follows a call starts a new paragraph."""
        text = gap = ""
        for step in self.steps:
            if isinstance(step, kind):
                text, gap = text + gap + step.text, ""
            elif text and isinstance(step, CallStep):
                gap = "\n" * (2 - text[-2:].count("\n") if text.endswith("\n") else 2)
        return text


def last_report(branch: Sequence[Message]) -> ReplyReport | None:
    """The report of the newest reply that has one."""
    return next((message.report for message in reversed(branch) if message.report), None)


class Activity(Struct, frozen=True):
    """What a reply in progress is doing."""

    phase: Literal[
        "tools",
        "loading",
        "queued",
        "searching",
        "parts",
        "summarising",
        "reading",
        "thinking",
        "writing",
        "calling",
        "asking",
    ]
    """With `tools`, their servers start. With `asking`, a call waits for the user."""
    progress: float | None = None


class SiblingPosition(Struct, frozen=True):
    """A message's place among its siblings, counted from 1: ‹ number / count ›."""

    number: int
    count: int


class Usage(Struct, frozen=True):
    """How much of the context the next prompt takes, with the draft."""

    tokens: int
    context: int
    exact: bool
    """False for an estimate, made because the model is not loaded."""
    messages_left_out: int = 0
    files_too_long: int = 0
    """How many files do not fit, and will be searched."""
    messages_summarised: int = 0
    """How many messages a summary stands for."""


class SearchHit(Struct, frozen=True):
    """One result of a search."""

    chat: str
    title: str
    message: str | None
    """None when it is the title that matches."""
    created: float
    snippet: str
    """Plain text, on one line."""
    matches: tuple[tuple[int, int], ...]
    """The start and end of each match in the snippet, as Python counts characters."""
