from inglenook.chats.records import ChatSettings, SiblingPosition
from inglenook.chats.tree import Tree
from inglenook.services import open_services
from inglenook_engine.errors import ModelFileError
from tests.support.sample_chats import archive, message, on_disk, say, store, texts, thread
from tests.support.waiting import until


async def retry(conversation, at, model=None):
    await conversation.retry(conversation.branch[at].id, model)
    await conversation.finished()


async def edit(conversation, at, text):
    await conversation.edit(conversation.branch[at].id, text)
    await conversation.finished()


async def test_retry_with_another_model_makes_a_branch(machine, chats):
    machine.scripts["second"].reply = "Other."
    conversation = chats.new()
    first = await say(conversation, "Hi")
    await retry(conversation, 1, "second")
    second = conversation.branch[1]
    assert (second.text, second.model, conversation.model) == ("Other.", "second", "second")
    assert conversation.state.tree.place(second.id) == SiblingPosition(2, 2)

    await conversation.state.switch(second.id, 1)
    assert conversation.branch[1] == second
    await conversation.state.switch(second.id, -1)
    assert (conversation.branch[1].id, conversation.state.tree.place(first.id)) == (
        first.id,
        SiblingPosition(1, 2),
    )


async def test_retrying_a_reply_that_never_began_replaces_it(chats, script):
    script.load_error = ModelFileError("Not yet.")
    conversation = chats.new()
    await say(conversation, "Hi")
    script.load_error = None
    await retry(conversation, 1)
    reply = conversation.branch[1]
    assert (reply.state, reply.problem) == ("complete", None)
    assert conversation.state.tree.place(reply.id) == SiblingPosition(1, 1)


async def test_an_edited_reply_is_what_the_model_sees_next(chats, script):
    conversation = chats.new()
    await say(conversation, "Hi")
    await edit(conversation, 1, "My words")
    assert len(script.requests) == 1
    assert await conversation.state.prompt(conversation.branch[1].id) is None
    await say(conversation, "Go on")
    assert [turn.content for turn in script.requests[-1].messages] == ["Hi", "My words", "Go on"]


async def test_each_fork_remembers_its_branch_across_a_restart(machine, chats):
    conversation = chats.new()
    await say(conversation, "say:a")
    await say(conversation, "say:b1")
    await edit(conversation, 2, "say:b2")
    await edit(conversation, 2, "say:b3")
    await conversation.state.switch(conversation.branch[2].id, -1)
    await edit(conversation, 0, "say:z")
    await chats.close()

    async with open_services(machine) as services:
        conversation = await services.chats.open_chat(conversation.id)
        assert texts(conversation) == ["say:z", "z"]
        await conversation.state.switch(conversation.branch[0].id, -1)
        assert texts(conversation) == ["say:a", "a", "say:b2", "b2"]
        assert conversation.state.tree.place(conversation.branch[2].id) == SiblingPosition(2, 3)


async def test_a_search_hit_on_another_branch_can_be_shown(chats):
    conversation = chats.new()
    await say(conversation, "Hi")
    await say(conversation, "About otters")
    await edit(conversation, 0, "Other")
    [found] = await chats.search("otter")
    await conversation.state.show(found.hits[0].message)
    assert texts(conversation) == ["Hi", "Hello there.", "About otters", "Hello there."]


async def test_watchers_hear_only_of_the_message_that_changed(chats, script):
    script.token_seconds = 0.001
    conversation, heard = chats.new(), []
    await say(conversation, "Hi")
    leave = conversation.state.watch(
        lambda: heard.append("branch"), lambda each: heard.append(each.id)
    )
    reply = await say(conversation, "Again")
    leave()
    await say(conversation, "Unheard")
    assert heard[0] == "branch"
    assert set(heard[1:]) == {reply.id}


async def test_a_reply_goes_on_while_another_branch_is_showing(chats, script):
    conversation = chats.new()
    await say(conversation, "Hi")
    script.reply, script.token_seconds = "Slower.", 0.005
    await conversation.retry(conversation.branch[1].id)
    await conversation.state.switch(conversation.branch[1].id, -1)
    await conversation.finished()
    assert texts(conversation) == ["Hi", "Hello there."]
    await conversation.state.switch(conversation.branch[1].id, 1)
    assert texts(conversation) == ["Hi", "Slower."]


async def test_a_fork_is_a_new_chat_that_outlives_the_old(chats):
    conversation = chats.new()
    await say(conversation, "say:one")
    second = await say(conversation, "say:two")
    await say(conversation, "say:three")
    seen = await conversation.state.prompt(second.id)

    fork = await chats.fork(conversation, second.id)
    await chats.delete(conversation.id)

    assert [chat.title for chat in chats.all.value] == ["say:one (fork)"]
    assert await fork.state.prompt(second.id) == seen
    await say(fork, "say:on")
    await chats.save()
    assert [each.text for each in on_disk(fork.id).messages[1::2]] == ["one", "two", "on"]
    assert await chats.search("three") == []


async def test_a_long_chat_shows_its_newest_messages_first(chats):
    messages = thread(*map(str, range(5000)))
    store(archive([*messages, message("alt", "m4998", role="assistant")], leaf="m4999"))
    conversation, sizes = await chats.open_chat("chat"), []
    conversation.state.set_settings(ChatSettings(summarise=False))  # That would take many passes.
    conversation.state.watch(lambda: sizes.append(len(conversation.branch)), lambda _: None)
    assert not conversation.state.whole
    assert 10 < len(conversation.branch) < 100
    assert conversation.branch == messages[-len(conversation.branch) :]
    assert conversation.state.tree.place("m4999") == SiblingPosition(1, 2)

    reply = await say(conversation, "Sent before the rest had come")

    assert (sizes, conversation.state.whole, reply.state) == ([5000, 5002], True, "complete")
    await until(lambda: len(on_disk("chat").messages) == 5003)


def test_a_cycle_of_parents_does_not_hang():
    tree = Tree([message("a", "b"), message("b", "a")], "a")
    tree.show("b")
    assert {each.id for each in tree.branch} == {"a", "b"}
