"""Turns messages and their steps into the turns that a model sees.

Text, reasoning, ids and arguments go back exactly as the model wrote them. So each request of a
reply, and the next message's, starts with the one before, and only what is new is read.
"""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from inglenook.chats.calls.step import CallStep
from inglenook.chats.records import Message, ReasoningStep, TextStep
from inglenook_engine.requests import ToolCall, Turn

_NOT_RUN = "The call was not run, because the reply was stopped first."
_UNKNOWN = "The call was stopped while it ran. Whether it took effect is not known."
_WITHOUT_RESULT = {
    "done": "There is no output.",
    "failed": "The call failed.",
    "denied": "The user denied this call, so it was not run. Do not repeat it unless they ask.",
    "stopped": _UNKNOWN,
    "interrupted": _UNKNOWN,
}

AddImages = Callable[[Turn, Message | CallStep], Turn]
"""Given a turn, and the message that it ends or the call that it answers, adds their images."""


def turns_of(
    messages: Sequence[Message], add_images: AddImages = lambda turn, _: turn
) -> list[Turn]:
    turns: list[Turn] = []
    for turn in (turn for message in messages for turn in _own_turns(message, add_images)):
        # An empty reply leaves two user messages in a row, which many templates refuse. Join them.
        if turns and turns[-1].role == turn.role != "tool":
            start = f"{(before := turns.pop()).content}\n\n"
            moved = (replace(image, at=len(start) + image.at) for image in turn.images)
            turn = replace(turn, content=start + turn.content, images=(*before.images, *moved))
        turns.append(turn)
    return turns


def sent_calls(message: Message) -> list[CallStep]:
    """The calls that the model is told of, which are those that it finished writing."""
    return [call for call in message.calls if call.state not in ("writing", "incomplete")]


def _own_turns(message: Message, add_images: AddImages) -> Iterator[Turn]:
    """One turn for each request that wrote the message, followed by the results of its calls."""
    text = reasoning = ""
    calls: list[CallStep] = []
    sent = set(map(id, sent_calls(message))) if message.role == "assistant" else set()
    for step in message.steps:
        if isinstance(step, CallStep) and id(step) not in sent:
            continue
        if calls and not (isinstance(step, CallStep) and step.parallel):
            yield from _round(text, reasoning, calls, add_images)
            text, reasoning, calls = "", "", []
        match step:
            case TextStep():
                text += step.text
            case ReasoningStep():
                reasoning += step.text
            case CallStep():
                calls.append(step)
    if calls:
        yield from _round(text, reasoning, calls, add_images)
    else:
        yield add_images(Turn(message.role, text, reasoning), message)


def _round(
    text: str, reasoning: str, calls: list[CallStep], add_images: AddImages
) -> Iterator[Turn]:
    made = tuple(ToolCall(call.id, call.name, call.arguments or "{}") for call in calls)
    yield Turn("assistant", text, reasoning, made)
    for call in calls:
        result = call.result or ("" if call.images else _WITHOUT_RESULT.get(call.state, _NOT_RUN))
        if call.images_left_out:
            result += f"\n[Images that cannot be shown to you: {call.images_left_out}.]"
        yield add_images(Turn("tool", result, call_id=call.id), call)
