"""The set-up lines mean what they say, also for a model with an awkward name."""

import asyncio
import shlex
import sys
import tomllib

import pytest
import yaml

from inglenook.server.client_setups import CLIENTS, Target

ADDRESS, MODEL = "http://127.0.0.1:4653/v1", 'it\'s "my" $módel: 1'


def setup_lines(client, address, model, has_key):
    return CLIENTS[client](Target(address, model, has_key, 32768))


@pytest.mark.parametrize("client", ["Python: openai", "Python: anthropic"])
async def test_the_python_lines_get_an_answer(served, client, capsys, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    lines = setup_lines(client, served.address, "first", has_key=False)
    await asyncio.to_thread(exec, f"{lines}\nclient.close()", {})
    assert capsys.readouterr().out == "Hello there.\n"


def test_the_configuration_files_parse():
    codex = tomllib.loads(setup_lines("Codex", ADDRESS, MODEL, has_key=True))
    provider = codex["model_providers"][codex["model_provider"]]
    assert (codex["model"], provider["base_url"]) == (MODEL, ADDRESS)
    assert (provider["env_key"], codex["model_context_window"]) == ("INGLENOOK_API_KEY", 32768)
    assert "env_key" not in setup_lines("Codex", ADDRESS, MODEL, has_key=False)
    [entry] = yaml.safe_load(setup_lines("Continue", ADDRESS, MODEL, has_key=False))
    assert (entry["model"], entry["apiBase"]) == (MODEL, ADDRESS)


@pytest.mark.skipif(sys.platform == "win32", reason="There the lines are PowerShell's.")
def test_a_models_name_is_one_word_for_the_shell():
    words = shlex.split(setup_lines("Claude Code", ADDRESS, MODEL, has_key=False))
    assert "ANTHROPIC_BASE_URL=http://127.0.0.1:4653" in words
    assert words[-3:] == ["claude", "--model", MODEL]
    assert shlex.split(setup_lines("Aider", ADDRESS, MODEL, False))[-1] == f"openai/{MODEL}"
