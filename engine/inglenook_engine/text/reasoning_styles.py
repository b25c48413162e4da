"""The ways in which models mark their reasoning."""

from msgspec import Struct


class ReasoningStyle(Struct, frozen=True):
    opens: str
    closes: str
    before_reasoning: str = ""
    """The white space that the model writes after `opens`."""
    after_reasoning: str = ""
    before_answer: str = ""
    message_end: str = ""
    """Set if a reply is a series of messages, each with a header that says whom it is for."""
    after_answer: str = ""
    """Set if the model wraps its answer in `before_answer` and this."""
    frames: tuple[str, ...] = ()
    """Markup that is dropped from the answer. The first one opens an answer."""

    @property
    def channels(self) -> bool:
        return bool(self.message_end)

    @property
    def ends_reasoning(self) -> str:
        return self.message_end or self.closes

    @property
    def next_header(self) -> str:
        """With channels, what ends one message and begins the header of the next."""
        return f"{self.message_end}{HEADER_START}assistant"

    def opening(self) -> str:
        return self.opens + self.before_reasoning

    def closing(self) -> str:
        return self.after_reasoning + self.closes + self.before_answer


THINK = ReasoningStyle("<think>", "</think>", "\n", "\n", "\n\n")
HARMONY = ReasoningStyle(
    "<|channel|>analysis<|message|>",
    "<|end|><|start|>assistant<|channel|>final<|message|>",
    message_end="<|end|>",
)
MUSE = ReasoningStyle(
    " to=self<|message|>",
    "<|eom|><|start|>assistant to=user<|message|>",
    message_end="<|eom|>",
)
GRANITE = ReasoningStyle(
    "<think>", "</think>", before_answer="<response>", after_answer="</response>"
)
KIMI_K3 = ReasoningStyle(
    "<|open|>think<|sep|>",
    "<|close|>think<|sep|>",
    before_answer="<|open|>response<|sep|>",
    frames=("<|open|>response<|sep|>", "<|close|>response<|sep|>", "<|close|>message<|sep|>"),
)
SOLAR = ReasoningStyle(
    "<|think|>",
    "<|end|><|begin|>assistant",
    before_answer="<|content|>",
    frames=("<|content|>", "<|end|>", "<|begin|>assistant"),
)
INKLING = ReasoningStyle(
    "<|content_thinking|>",
    "<|end_message|>",
    before_answer="<|message_model|><|content_text|>",
    frames=("<|content_text|>", "<|end_message|>"),
)
APRIEL = ReasoningStyle(
    "Here are my reasoning steps:",
    "[BEGIN FINAL RESPONSE]",
    before_reasoning="\n",
    after_reasoning="\n",
    before_answer="\n",
    frames=("[BEGIN FINAL RESPONSE]", "[END FINAL RESPONSE]"),
)
TAGS = (
    THINK,
    ReasoningStyle("<|channel>thought", "<channel|>", "\n"),  # Gemma 4
    ReasoningStyle("[THINK]", "[/THINK]"),  # Mistral
    ReasoningStyle("◁think▷", "◁/think▷"),  # Kimi VL
    ReasoningStyle("<|START_THINKING|>", "<|END_THINKING|>"),  # Cohere
    ReasoningStyle("<|inner_prefix|>", "<|inner_suffix|>"),  # Apertus
    ReasoningStyle("<seed:think>", "</seed:think>"),
    ReasoningStyle("<mm:think>", "</mm:think>"),
    ReasoningStyle("<ifm|think>", "</ifm|think>", "\n"),
    ReasoningStyle("<ifm|think_fast>", "</ifm|think_fast>", "\n"),
    ReasoningStyle("<ifm|think_faster>", "</ifm|think_faster>", "\n"),
    ReasoningStyle("<think:opensource>", "</think:opensource>"),
    KIMI_K3,
)
"""The styles that are recognised in any model's reply. Others count only for their own model."""

CHANNEL = "<|channel|>"
HEADER_START = "<|start|>"
HEADER_END = "<|message|>"

TAG_TOKENS = frozenset(
    {"<|channel>", CHANNEL, *(tag for style in TAGS for tag in (style.opens, style.closes))}
)
CHANNEL_TOKENS = frozenset({HEADER_START, HEADER_END, HARMONY.message_end, MUSE.message_end})


def style_of(template: str, prompt: str) -> ReasoningStyle:
    """The style whose tags appear in a template's source, or else `<think>`, the commonest."""
    if CHANNEL in template and HEADER_END in template:
        return HARMONY
    if MUSE.opens in template and MUSE.message_end in template:
        return MUSE
    if SOLAR.opens in template and SOLAR.before_answer in template:
        return SOLAR
    if INKLING.opens in template:
        return INKLING
    if APRIEL.closes in template:
        return APRIEL
    if prompt.endswith(KIMI_K3.before_answer):
        return KIMI_K3
    # Granite wraps its answer only when its prompt tells it to.
    wrapper = GRANITE.before_answer + GRANITE.after_answer
    if wrapper in template and wrapper in prompt:
        return GRANITE
    return next((style for style in TAGS if style.closes in template), THINK)


def left_open(prompt: str) -> ReasoningStyle | None:
    """The style whose opening tag ends `prompt`."""
    tail = prompt[-100:].rstrip()
    return next((style for style in (*TAGS, APRIEL) if tail.endswith(style.opens)), None)


def just_closed(prompt: str) -> bool:
    return prompt[-100:].rstrip().endswith(tuple(each.closes for each in (*TAGS, APRIEL, SOLAR)))
