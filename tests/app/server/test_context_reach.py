"""The server with a model whose context grows."""

from tests.support.scripted_app import add_scripted_models


async def test_the_listed_length_is_the_reach_and_a_request_may_use_it(client, served):
    add_scripted_models("third")
    script = served.machine.scripts["third"]
    script.first_context, script.context = 512, 20_000
    messages = [{"role": "user", "content": "x" * 9000}]
    reply = await client.chat.completions.create(model="third", messages=messages)
    assert reply.choices[0].message.content == "Hello there."
    assert 9000 < script.model.info.allocated_context < 20_000
    assert (await client.models.retrieve("third")).max_model_len == 20_000
