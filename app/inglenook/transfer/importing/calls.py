"""Other apps' tool calls and results, as steps. An imported call is a record, and is never run."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import asdict, replace

from inglenook.chats.calls.step import CallStep
from inglenook.chats.records import ReasoningStep, Step, TextStep
from inglenook.tools.records import ToolResult, bounded
from inglenook.transfer.importing.fields import Fields
from inglenook.transfer.importing.images import CallWithImages, image_sources
from inglenook.transfer.importing.text import LONGEST_ATTACHMENT, paragraphs, part_text


def call(name: str, arguments: object, call_id: str = "") -> CallStep:
    """A call with no result yet. `arguments` may be an object, its JSON, or any other text."""
    if isinstance(arguments, str):
        arguments = parsed(arguments) if arguments.strip() else {}
    if not isinstance(arguments, dict):
        arguments = (
            {} if arguments is None else {"code" if "python" in name else "input": arguments}
        )
    name = re.sub(r"[^\w.:/-]+", "_", name[:128]) or "tool"
    text = json.dumps(arguments, ensure_ascii=False)
    if len(text) > LONGEST_ATTACHMENT:
        text = json.dumps({"input": f"[{len(text):,} characters not imported]"})
    return CallStep(id=call_id, name=name, arguments=text, state="queued")


def openai_calls(value: object) -> list[CallStep]:
    """A message's `tool_calls` as OpenAI's API has them, or that list's JSON."""
    listed = Fields({"calls": parsed(value) if isinstance(value, str) else value}).parts("calls")
    return [
        call(function.text("name"), function.get("arguments"), each.id("id"))
        for each in listed
        if (function := each.part("function") or each.part("tool", "function"))
    ]


def _unwrapped(result: object) -> object:
    """The list of parts that a result holds, as JSON text or under `content`. Else the result."""
    if isinstance(result, str) and result.startswith('[{"type"'):
        return parts if isinstance(parts := parsed(result), list) else result
    if isinstance(result, dict) and isinstance(result.get("content"), list):
        return result["content"]
    return result


def _result_text(value: object) -> str:
    """A result, which may be text, a list of parts as MCP has them, or any other JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all("type" in Fields(part) for part in value):
        return paragraphs(map(part_text, value))
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def answered(
    step: CallStep, result: object, failed: bool = False, images: tuple[str, ...] = ()
) -> CallStep:
    """`images` is for a result that is text already: the sources of its placeholders."""
    result = _unwrapped(result)
    kept = bounded(ToolResult(_result_text(result)))
    step = replace(step, state="failed" if failed else "done", result=kept.text, cut=kept.cut)
    images = images or image_sources(kept.text, result)
    return CallWithImages(**asdict(step), image_sources=images) if images else step


def answer(
    steps: list[Step],
    call_id: str,
    result: object,
    failed: bool = False,
    images: tuple[str, ...] = (),
) -> bool:
    """Give a result to the call with that id, or to the first that has none. False if none fits."""
    for at, step in enumerate(steps):
        if not isinstance(step, CallStep) or step.state != "queued":
            continue
        if step.id == call_id or not (step.id and call_id):
            steps[at] = answered(step, result, failed, images)
            return True
    return False


def if_any_calls(steps: Sequence[Step]) -> tuple[Step, ...]:
    """The value for `Node.steps`."""
    return tuple(steps) if any(isinstance(step, CallStep) for step in steps) else ()


def tidied(steps: Iterable[Step]) -> list[Step]:
    """Drop blank texts, and join neighbouring ones of a kind as paragraphs."""
    kept: list[Step] = []
    for step in steps:
        if isinstance(step, CallStep):
            # The other app's export may simply leave results out.
            kept.append(replace(step, state="done") if step.state == "queued" else step)
        elif kept and isinstance(last := kept[-1], type(step)):
            assert isinstance(last, TextStep | ReasoningStep)
            kept[-1] = replace(last, text=paragraphs([last.text, step.text]))
        elif step.text.strip():
            kept.append(step)
    return kept


def parsed(text: str) -> object:
    """The value of `text` as JSON, or else `text` itself."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
