"""`ask` and the server answer as they would if the user had chosen no defaults."""

import asyncio
import json
import subprocess
import sys

import httpx2

from inglenook.chats.records import ChatSettings
from inglenook.services import open_services
from inglenook.settings import ModelSettings
from inglenook_engine.options import LoadOptions
from inglenook_engine.requests import Sampling
from tests.support.serving import PLAIN, serving

ONE_TOKEN = {"first": ModelSettings(load=LoadOptions(context=256), sampling=Sampling(max_tokens=1))}


async def test_the_server_ignores_a_models_sampling_values():
    async with serving() as served, httpx2.AsyncClient(base_url=served.address, **PLAIN) as http:
        served.settings.change(models=ONE_TOKEN)
        body = {"model": "first", "messages": [{"role": "user", "content": "Hi"}]}
        answer = (await http.post("/chat/completions", json=body)).json()
    assert answer["choices"][0]["message"]["content"] == "Hello there."


async def test_ask_ignores_the_default_preset_and_a_models_sampling_values(machine):
    async with open_services(machine) as services:
        services.presets.save("Poet", ChatSettings(system_prompt="Rhyme."))
        services.presets.default.set("Poet")
        services.settings.change(models=ONE_TOKEN)
        await services.settings.keep("models")
    command = "-m", "inglenook", "ask", "Hi", "--model", "first", "--json", "--temperature", "0"
    output = await asyncio.to_thread(subprocess.check_output, [sys.executable, *command], input=b"")
    assert b"Rhyme." not in output
    assert json.loads(output)["completion_tokens"] > 1
