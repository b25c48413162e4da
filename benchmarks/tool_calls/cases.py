"""Parses the recorded replies of the `canitoolcall` package, and has that package judge them."""

import json
import random
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from canitoolcall.checks import case_status, run_checks
from canitoolcall.fixtures import Family, Fixture
from canitoolcall.results import Observation, ParsedToolCall, ParseResult

from inglenook_engine.events import CallEnded, Text
from inglenook_engine.requests import Request, Tool
from inglenook_engine.text.reasoning import ReasoningSplitter
from inglenook_engine.text.reasoning_styles import HARMONY, left_open, style_of
from inglenook_engine.text.template import ChatTemplate
from inglenook_engine.text.tool_calls.call_format import CallFormat
from inglenook_engine.text.tool_calls.formats import BY_NAME
from inglenook_engine.text.tool_calls.reader import CallReader

MODELS = {
    "DeepSeek-V3-0324": ("deepseek-v3", None),
    "DeepSeek-V3.1": ("deepseek-v3.1", "deepseek-ai-DeepSeek-V3.1"),
    "DeepSeek-V3.2": ("deepseek-v3.2", "deepseek-ai-DeepSeek-V3.2"),
    "DeepSeek-V4-": ("deepseek-v4", "deepseek-ai-DeepSeek-V4"),
    "DeepSeek-V4.1": ("deepseek-v4.1", None),
    "gemma-4": ("gemma-4", "google-gemma-4-31B-it"),
    "GLM-4.5": ("glm", "GLM-4.6"),
    "GLM-4.7": ("glm", "GLM-4.7-Flash"),
    "GLM-5": ("glm", None),
    "gpt-oss": ("gpt-oss", "openai-gpt-oss-120b"),
    "Kimi-K2": ("kimi-k2", "moonshotai-Kimi-K2"),
    "Kimi-K3": ("kimi-k3", "Kimi-K3"),
    "Llama-3": ("llama-3", "meta-llama-Llama-3.3-70B-Instruct"),
    "Llama-4": ("llama-4", None),
    "Mistral-7B": ("mistral-list", None),
    "Mistral-Small-3.2": ("mistral", "Mistral-Small-3.2-24B-Instruct-2506"),
    "Ministral-3": ("mistral", "mistralai-Ministral-3-14B-Reasoning-2512"),
    "Devstral": ("mistral", "unsloth-mistral-Devstral-Small-2507"),
    "Magistral": ("mistral", None),
    "Qwen3-Coder": ("qwen-xml", "Qwen3-Coder"),
    "Qwen3.": ("qwen-xml", "Qwen3.5-4B"),
    "Qwen3-": ("qwen-json", "Qwen-Qwen3-0.6B"),
}
"""By the start of a model's name: its format, and llama.cpp's template for it, if there is one."""


@cache
def format_for(model: str, templates: Path | None) -> CallFormat:
    """The format that the engine finds in the model's template. Without one, the named format."""
    name = model.partition("/")[2]
    named, template = next(found for start, found in MODELS.items() if name.startswith(start))
    if not (templates and template):
        return BY_NAME[named]
    source = (templates / f"{template}.jinja").read_text("utf-8")
    return ChatTemplate(source, "", "").tool_prompts.format


def judge(case: Fixture, family: Family, templates: Path | None) -> tuple[str, str]:
    """The case's status, which is the worst over every check and split, and the first fault."""
    call_format = format_for(case.reference_model, templates)
    prompt = case.generation_prompt
    if prompt is None:
        model = family.reference_for(case.reference_model)
        prompt = (model and model.default_generation_prompt) or ""
    text = case.raw_output
    splits = {
        "markers": re.split(f"({'|'.join(map(re.escape, family.markers))})", text),
        "characters": list(text),
        **{f"random {seed}": at_random(text, seed) for seed in range(3)},
    }
    streams = {name: parse(case, call_format, prompt, pieces) for name, pieces in splits.items()}
    whole = parse(case, call_format, prompt, [text])
    rows = run_checks(case, family, Observation(nonstream=whole, streams={"one": whole, **streams}))
    faults = (row.detail or "" for row in rows if row.status.value in ("fail", "error"))
    return case_status(rows).value, next(faults, "")


def at_random(text: str, seed: int) -> list[str]:
    cuts = sorted(random.Random(seed).sample(range(len(text)), len(text) // 8))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def parse(
    case: Fixture, call_format: CallFormat, prompt: str, pieces: Iterable[str]
) -> ParseResult:
    """Only the calls that the engine would let run are counted as calls."""
    functions = (tool["function"] for tool in case.tools)
    tools = tuple(Tool(f["name"], "", json.dumps(f.get("parameters", {}))) for f in functions)
    opened = left_open(prompt)
    style = opened or (HARMONY if call_format.place == "header" else style_of("", prompt))
    splitter = ReasoningSplitter("reasoning" if opened else "start", style, False)
    reader = CallReader(call_format, Request(tools=tools), splitter)
    events = [event for piece in pieces for event in reader.feed(piece)]
    events += reader.flush(cut=case.truncated)
    texts = [event for event in events if isinstance(event, Text)]
    calls = [event.call for event in events if isinstance(event, CallEnded) and not event.problem]
    return ParseResult(
        content="".join(text.answer for text in texts),
        reasoning_content="".join(text.reasoning for text in texts),
        tool_calls=tuple(ParsedToolCall(call.name, call.arguments) for call in calls),
    )
