"""`ask` uses a model on another computer only when `--model` names it."""

import asyncio

import pytest
from click.testing import CliRunner

from inglenook.cli import ask as command
from inglenook.cli.main import inglenook
from tests.support.remote_standin import standing_in


@pytest.fixture
async def server(scripted_services, machine, monkeypatch):
    monkeypatch.setattr(command, "EngineHost", lambda: machine)
    async with standing_in() as server:
        await scripted_services.models.remote.add(server.address)
        scripted_services.settings.change(last_model=f"big/model @ {server.host}")
        await scripted_services.settings.keep("last_model")
        server.heads.clear()
        yield server


async def ask(*words):
    return await asyncio.to_thread(CliRunner().invoke, inglenook, ["ask", *words])


async def test_a_named_remote_model_answers_with_the_options_given(server):
    done = await ask("Hi", "--model", f"big/model@{server.host}", "--max-tokens", "7")
    assert done.stdout == "Fine\n"
    goes = f"What you send goes to {server.host} on this computer, which may forward it.\n"
    assert done.stderr == goes
    assert (server.bodies[0]["model"], server.bodies[0]["max_tokens"]) == ("big/model", 7)


async def test_neither_its_last_use_nor_its_bare_id_sends_anything(server):
    assert (await ask("Hi")).stdout == "Hello there.\n"
    assert f"big/model@{server.host}" in str((await ask("Hi", "--model", "big/model")).exception)
    assert server.heads == []
