"""Turn a request into exactly what the model sees."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from inglenook_engine.errors import PromptTooLongError, RequestError
from inglenook_engine.images.pictures import check_images
from inglenook_engine.images.prompt_images import PromptImages
from inglenook_engine.images.spans import TileSpan
from inglenook_engine.images.vision import Vision
from inglenook_engine.requests import Effort, Request, Tool, Turn, check_message_size
from inglenook_engine.text.reasoning_styles import (
    THINK,
    ReasoningStyle,
    just_closed,
    left_open,
    style_of,
)
from inglenook_engine.text.tokens import PromptTokenizer, unshield, well_formed
from inglenook_engine.text.tool_calls.call_format import CallFormat, triggers
from inglenook_engine.text.tool_calls.formats import GENERAL
from inglenook_engine.text.tool_calls.messages import shielded_call, shielded_tool
from inglenook_engine.text.tool_calls.requests import check_tools
from inglenook_engine.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from inglenook_engine.text.template import ChatTemplate

ReplyPhase = Literal["start", "reasoning", "answer"]

_ANSWER = "\udffe"
"""A placeholder for finding where a template puts an answer. No well-formed text contains it."""

_JOINING = 4
"""How many tokens at the end of a passage may change with the text that follows it."""


class Prompt(Struct, frozen=True):
    text: str
    tokens: list[int]
    phase: ReplyPhase = "start"
    """The part of the reply that the prompt ends in. At "start", the model may yet reason."""
    style: ReasoningStyle = THINK
    continues: bool = False
    """Whether that part already has text, as when a stopped reply is continued."""
    call_format: CallFormat | None = None
    """How the model writes calls, if the prompt offers tools."""
    spans: tuple[TileSpan, ...] = ()
    """The parts of `tokens` that stand for images."""
    shared: int = 0
    """How many of `tokens` reach to the end of the request's `shared_text`."""


class TemplateAbilities(NamedTuple):
    """What a chat template lets a request ask for. `ModelInfo` explains each field."""

    can_think: bool = False
    efforts: tuple[Effort, ...] = ()
    native_tools: bool = False


class PromptRenderer:
    """Builds the prompts of one model. Safe to use from several threads at once."""

    def __init__(
        self, vocabulary: Vocabulary, template: str | None, vision: Vision | None = None
    ) -> None:
        self._vocabulary, self._vision = vocabulary, vision
        self._tokenizer = PromptTokenizer(vocabulary)
        from inglenook_engine.text.template import ChatTemplate  # Jinja is slow to import.

        self._template = ChatTemplate(template, vocabulary.bos_text, vocabulary.eos_text)
        self.notes = self._template.notes
        """Warnings for the user about this model's chat template."""
        self.abilities = _abilities(self._template)
        self._call_format = self._template.tool_prompts.format

    def build(self, request: Request, limit: int | None) -> Prompt:
        """Render and tokenise. Raise if the prompt leaves no room for a reply within `limit`."""
        check_tools(request)
        check_images(request, sees_images=bool(self._vision))
        images = PromptImages(self._vision)
        tools = self._offered(request)
        if request.suffix is not None:
            text = self._infill(request.raw_prompt, request.suffix)
            prompt = Prompt(text, [], "answer", continues=True)
        elif request.raw_prompt is not None:
            check_message_size(request.raw_prompt)
            prompt = Prompt(well_formed(request.raw_prompt), [], "answer", continues=True)
        else:
            turns = self._shielded(request.messages, images)
            template = self._template.offering(tools)
            prompt = self._render(template, turns, request.thinking, request.reasoning_effort)
        text = self._with_one_bos(prompt.text)
        shown = images.described(text)
        if limit is not None and (estimate := self._tokenizer.estimate_if_far_over(shown, limit)):
            raise _too_long(f"about {estimate:,}", limit)
        tokens, bos = [], self._vocabulary.bos
        if bos is not None and self._vocabulary.bos_text not in self._vocabulary.special:
            tokens.append(bos)
        images.append_tokens(tokens, text, self._tokenizer.encode)
        if not tokens:
            raise RequestError("The prompt is empty. Give the model some text to continue.")
        if limit is not None and len(tokens) >= limit:
            raise _too_long(f"{len(tokens):,}", limit)
        call_format = self._call_format if tools else None
        shared = 0 if images.spans else self._tokens_through(text, request.shared_text, len(tokens))
        return replace(
            prompt,
            text=unshield(shown),
            tokens=tokens,
            call_format=call_format,
            spans=tuple(images.spans),
            shared=shared,
        )

    def _tokens_through(self, text: str, passage: str, total: int) -> int:
        """The number of tokens before what follows `passage`, less a few that may join with it."""
        # Templates may trim a message's ends.
        passage = self._tokenizer.shield(passage.strip())
        if not passage or (start := text.find(passage)) < 0:
            return 0
        return max(0, total - len(self._tokenizer.encode(text[start + len(passage) :])) - _JOINING)

    def _infill(self, prefix: str | None, suffix: str) -> str:
        """The prompt that asks for the text between `prefix` and `suffix`."""
        if prefix is None:
            raise RequestError("A suffix cannot follow messages. Send a raw prompt.")
        if not self._vocabulary.infill:
            raise RequestError(
                "This model has no fill-in-the-middle tokens, so it cannot take a suffix. "
                "Choose a model for code, such as Qwen2.5-Coder, or leave the suffix out."
            )
        check_message_size(prefix)
        check_message_size(suffix)
        before_prefix, before_suffix, before_middle = self._vocabulary.infill
        prefix, suffix = map(self._tokenizer.shield, (prefix, suffix))
        if before_prefix == "[PREFIX]":  # Codestral was trained with the suffix first.
            return before_suffix + suffix + before_prefix + prefix
        return before_prefix + prefix + before_suffix + suffix + before_middle

    def _offered(self, request: Request) -> list[Tool]:
        """Tools that may not be called stay in a cached prompt, if calls can be forbidden."""
        first, *_ = markers = triggers(self._call_format)
        # After earlier calls, leaving the tools out would not keep the model from copying those.
        has_called = any(turn.calls for turn in request.messages)
        can_forbid = (first in self._vocabulary.special or has_called) and "" not in markers
        if request.tool_choice == "none" and not can_forbid:
            return []
        return [shielded_tool(tool, self._tokenizer.shield) for tool in request.tools]

    def _shielded(self, messages: Sequence[Turn], images: PromptImages) -> list[Turn]:
        if not messages:
            raise RequestError("There is no message to reply to. Send at least one.")
        for turn in messages:
            check_message_size(turn.content)
            check_message_size(turn.reasoning)
        shield = self._tokenizer.shield
        return [
            replace(
                turn,
                content=images.marked(turn, shield),
                images=(),
                reasoning=shield(turn.reasoning),
                calls=tuple(shielded_call(call, shield) for call in turn.calls),
            )
            for turn in messages
        ]

    def _render(
        self, template: "ChatTemplate", turns: list[Turn], thinking: bool, effort: Effort | None
    ) -> Prompt:
        """The prompt without its tokens. If the last turn is the assistant's, it is continued."""
        *earlier, last = turns
        if last.role != "assistant":
            return _new_reply(template, turns, thinking, effort)
        start = _new_reply(template, earlier, thinking or bool(last.reasoning), effort)
        style = start.style
        opening = "" if start.phase == "reasoning" else style.opening()
        reasoning = "" if just_closed(start.text) else last.reasoning
        if not last.content:
            if not reasoning:
                return start
            return Prompt(start.text + opening + reasoning, [], "reasoning", style, True)
        lead = self._template_lead(
            template,
            earlier,
            replace(last, reasoning=reasoning),
            thinking or bool(reasoning),
            effort,
        )
        if not lead.startswith(start.text) or reasoning not in lead[len(start.text) :]:
            lead = start.text
            if reasoning or start.phase == "reasoning" or (style.channels and thinking):
                lead += opening + reasoning + style.closing()
        # The text is added here, and not by the template, which would trim it.
        return Prompt(lead + last.content, [], "answer", style, True)

    def _template_lead(
        self,
        template: "ChatTemplate",
        earlier: list[Turn],
        last: Turn,
        thinking: bool,
        effort: Effort | None,
    ) -> str:
        """What the template prints before the answer of `last`, or "" if that cannot be used."""
        turns = [*earlier, replace(last, content=_ANSWER)]
        try:
            text = template.render(turns, thinking=thinking, effort=effort, reply_next=False)
        except RequestError:
            return ""
        lead, found, _ = text.partition(_ANSWER)
        return lead if found and not left_open(lead) else ""

    def _with_one_bos(self, text: str) -> str:
        bos = self._vocabulary.bos_text
        if self._vocabulary.bos is None or bos not in self._vocabulary.special:
            return text
        while text.lstrip().startswith(bos):
            text = text.lstrip().removeprefix(bos)
        return bos + text


def template_abilities(source: str | None) -> TemplateAbilities:
    """It needs no loaded model, but compiles the template, which is too slow for the GUI thread."""
    if not source:
        return TemplateAbilities()
    from inglenook_engine.text.template import ChatTemplate

    return _abilities(ChatTemplate(source, "", ""))


def _abilities(template: "ChatTemplate") -> TemplateAbilities:
    native_tools = template.tool_prompts.format is not GENERAL
    return TemplateAbilities(
        _thinking_changes_prompt(template), template.controls.efforts, native_tools
    )


def _thinking_changes_prompt(template: "ChatTemplate") -> bool:
    sample = [Turn("user", "Sample")]
    try:
        return _new_reply(template, sample, True).text != _new_reply(template, sample, False).text
    except RequestError:
        return False


def _new_reply(
    template: "ChatTemplate", turns: Sequence[Turn], thinking: bool, effort: Effort | None = None
) -> Prompt:
    """The prompt for a reply to `turns`. Without `thinking`, any forced reasoning is closed."""
    text = template.render(turns, thinking=thinking, effort=effort)
    style = style_of(template.source, text)
    if opened := left_open(text):
        if thinking:
            return Prompt(text, [], "reasoning", opened)
        return Prompt(text + opened.closing(), [], "start", opened)
    if style.channels and not thinking and template.tools:  # The next header may be a call's.
        return Prompt(text + style.opening() + style.next_header, [], "start", style)
    if style.channels and not thinking:
        return Prompt(text + style.opening() + style.closing(), [], "answer", style)
    return Prompt(text, [], "start", style)


def _too_long(count: str, limit: int) -> PromptTooLongError:
    return PromptTooLongError(
        f"The prompt has {count} tokens, which leaves no room for a reply in the context of "
        f"{limit:,}. Shorten it, start a new chat, or raise the context."
    )
