"""A model's chat template, or ChatML where it has none that works."""

import copy
import time
from collections.abc import Sequence
from typing import Any, Self

from jinja2 import TemplateError

from inglenook_engine.errors import RequestError
from inglenook_engine.requests import Effort, Tool, Turn
from inglenook_engine.text.sandbox import SandboxedTemplate
from inglenook_engine.text.thinking import ThinkingControls, Variables
from inglenook_engine.text.tool_calls.messages import definition_of, prepare_for_template
from inglenook_engine.text.tool_calls.prompting import ToolPrompts
from inglenook_engine.text.turns import adapt_turns, as_message, probe_rules

CHATML = (
    "{% for message in messages %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_SAMPLE = (Turn("user", "Sample"),)
_FALLBACK = "ChatML is used instead. If the replies are poor, choose an instruct or chat model."


class ChatTemplate:
    def __init__(self, source: str | None, bos_text: str, eos_text: str) -> None:
        self._tokens = {"bos_token": bos_text, "eos_token": eos_text}
        self.notes: tuple[str, ...] = ()
        if not source or source.isspace():
            self.notes = (f"This model has no chat template, so {_FALLBACK}",)
            source = CHATML
        try:
            self._adopt(source)
        except TemplateError as error:
            self.notes = (f"This model's chat template does not work ({error}), so {_FALLBACK}",)
            self._adopt(CHATML)
        self._rules = probe_rules(self._renders)
        if not self._rules.first_system:
            self.notes += ("This model has no system turn, so a system prompt joins your message.",)
        self.tools: Sequence[Tool] = ()
        self.tool_prompts = ToolPrompts(
            self.source, lambda turns, tools, as_text: self._run(turns, None, True, tools, as_text)
        )

    def offering(self, tools: Sequence[Tool]) -> Self:
        """This template, with these tools in each prompt that it renders."""
        offering = copy.copy(self)
        offering.tools = tools
        return offering

    def render(
        self,
        turns: Sequence[Turn],
        *,
        thinking: bool,
        effort: Effort | None = None,
        reply_next: bool = True,
    ) -> str:
        controls = self.controls.variables(thinking, effort)

        def run(turns: Sequence[Turn], tools: Sequence[Tool] = (), as_text: bool = False) -> str:
            return self._run(adapt_turns(turns, self._rules), controls, reply_next, tools, as_text)

        try:
            if self.tools or any(turn.calls for turn in turns):
                return self.tool_prompts.render(turns, self.tools, run)
            return run(turns)
        except TemplateError as error:
            raise RequestError(
                f"The model's chat template failed on this chat ({error}). "
                "Start a new chat, or choose another model."
            ) from error

    def _adopt(self, source: str) -> None:
        self.source = source
        self._template = SandboxedTemplate(source)
        self._takes_parts = False
        """Whether a message's content must be a list of parts, as some models that see expect."""
        if "Sample" not in (self._sample({}) or ""):
            self._takes_parts = True
            # A template that expects text would print the list, brackets and all.
            if "Sample" not in (text := self._sample({}) or "") or "'type'" in text:
                self._takes_parts = False
                self._run(_SAMPLE)  # If it fails, its own error says the most.
                raise TemplateError("it leaves the message out")
        # Templates print the time, so hold it still while their prompts are compared.
        now = time.localtime()
        clock = {"strftime_now": lambda pattern: time.strftime(pattern[:100], now)}
        self.controls = ThinkingControls(source, lambda controls: self._sample(controls | clock))

    def _sample(self, controls: Variables) -> str | None:
        try:
            return self._run(_SAMPLE, controls)
        except TemplateError:
            return None

    def _renders(self, turns: Sequence[Turn]) -> bool:
        """Whether the template accepts these turns, and prints the text of each."""
        try:
            text = self._run(turns)
        except TemplateError:
            return False
        return all(turn.content in text for turn in turns)

    def _run(
        self,
        turns: Sequence[Turn],
        controls: Variables | None = None,
        reply_next: bool = True,
        tools: Sequence[Tool] = (),
        arguments_as_text: bool = False,
    ) -> str:
        messages = [_message(turn) for turn in turns]
        prepare_for_template(messages, arguments_as_text)
        for message in messages if self._takes_parts else ():
            message["content"] = [{"type": "text", "text": message["content"]}]
        variables = {
            "messages": messages,
            "add_generation_prompt": reply_next,
            "enable_thinking": True,
            "date_string": time.strftime("%d %b %Y"),
            **self._tokens,
            **(controls or {}),
        }
        # With no tools it stays undefined: None breaks some templates, and [] changes others.
        if tools:
            variables["tools"] = [*map(definition_of, tools)]
        size = sum(len(turn.content) + len(turn.reasoning) + 500 for turn in turns)
        size += sum(len(call.arguments) + 500 for turn in turns for call in turn.calls)
        size += sum(len(tool.description) + 4 * len(tool.parameters) + 2000 for tool in tools)
        return self._template.render(size, variables)


def _message(turn: Turn) -> dict[str, Any]:
    message = as_message(turn)
    if turn.role == "assistant":
        message["reasoning_content"] = turn.reasoning
        if turn.reasoning:
            message["thinking"] = turn.reasoning
    return message
