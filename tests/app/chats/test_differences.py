"""The titles of compared chats start with what differs between them."""

import pytest

from inglenook.chats.records import ChatSettings
from inglenook.chats.sending import send_to_all
from inglenook_engine.requests import Sampling
from tests.support.scripted_app import add_scripted_models
from tests.support.waiting import until

COLD = {"sampling": Sampling(temperature=0.2)}


async def compared(chats, *conversations):
    await send_to_all(chats.workspace, conversations, "Sourdough", conversations[0])
    return [conversation.chat.value.title for conversation in conversations]


@pytest.mark.parametrize(
    "labels",
    [
        {"first": ("first", {}), "second": ("second", COLD)},
        {"Q8_0": ("twin-Q8_0", {}), "Q4_0": ("twin-Q4_0", {})},
        {
            "Qwen3…Instruct": ("Qwen3-30B-A3B-Instruct-2507", {}),
            "Qwen3…Thinking": ("Qwen3-30B-A3B-Thinking-2507", {}),
            "gemma-3-12b-it": ("gemma-3-12b-it-qat-abliterated", {}),
        },
        {"first": ("first", {}), "first, temp 0.2": ("first", COLD), "second": ("second", {})},
        {"Default": ("first", {}), "No thinking": ("first", {"thinking": False})},
        {
            "You…pirate.": ("first", {"system_prompt": "You are a helpful\npirate."}),
            "You…poet.": ("first", {"system_prompt": "You are a helpful poet."}),
        },
        {"Pane 1": ("first", COLD), "Pane 2": ("first", COLD)},
    ],
)
async def test_a_title_starts_with_what_differs(scripted_services, chats, labels):
    add_scripted_models(*(model for model, _ in labels.values()))
    await scripted_services.library.scan()
    new = [chats.new(model, ChatSettings(**values)) for model, values in labels.values()]
    assert await compared(chats, *new) == [f"{label} · Sourdough" for label in labels]


async def test_the_label_stays_when_the_model_writes_a_title(scripted_services, chats, script):
    scripted_services.settings.change(write_titles=True)
    script.reply = "Dense sourdough"
    await compared(chats, chat := chats.new("first"), chats.new("second"))
    await until(lambda: chat.chat.value.title == "first · Dense sourdough")


async def test_a_copy_is_labelled_but_not_a_chosen_title_or_another_subject(chats):
    old, other, named = chats.new("first"), chats.new("first"), chats.new("first")
    for chat, text in ((old, "Bread"), (other, "Owls"), (named, "Bread")):
        await chat.send(text)
        await chat.finished()
    chats.rename(named.id, "Bread")
    (copy := await chats.fork(old)).state.set_model("second")
    assert await compared(chats, copy, old) == ["second · Bread", "first · Bread"]
    assert await compared(chats, named, other, copy) == ["Bread", "Owls", "second · Bread"]
