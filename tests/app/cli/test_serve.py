"""`inglenook serve`, run as a user runs it."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx2
import openai
import psutil
import pytest

from inglenook.cli import serve as command
from inglenook.settings import ServerSettings
from tests.support.scripted_app import add_scripted_models
from tests.support.serving import PLAIN
from tests.support.tiny_models import tiny_model
from tests.support.waiting import until

COMMAND = [sys.executable, "-m", "inglenook", "serve", "--port", "0"]


@contextmanager
def serve(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = {**os.environ, "DISPLAY": "", "INGLENOOK_API_KEY": "sesame"}
    with psutil.Popen([*COMMAND, *map(str, arguments)], env=environment, **pipes) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("Serving at http://127.0.0.1:"), process.stderr.read()
            with httpx2.Client(**PLAIN) as http:
                options = {"api_key": "sesame", "max_retries": 0, "http_client": http}
                yield process, openai.OpenAI(base_url=line.split()[-1], **options)
        finally:
            if process.poll() is None:
                process.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's memory maps")
def test_it_serves_a_path_by_name_and_resumes_a_chat_after_sigterm(tmp_path, home):
    add_scripted_models("another")
    path = tiny_model(tmp_path / "zèbre one.gguf", metadata={"context_length": 8192})
    messages = [{"role": "user", "content": "Some words to read. " * 100}]
    usages = []
    for number in (signal.SIGTERM, signal.SIGINT):
        with serve("--model", path, "--context", 4000) as (process, client):
            listed = [(model.id, model.max_model_len) for model in client.models.list()]
            assert listed == [("zèbre one", 4000), ("another", 4000)]
            reply = client.chat.completions.create(
                model="zèbre one", messages=messages, max_tokens=1
            )
            usages.append(reply.usage)
            with pytest.raises(openai.AuthenticationError):
                client.with_options(api_key="wrong").models.list()
            assert not [part.path for part in process.memory_maps() if "Qt" in part.path]
            helpers = process.children()
            process.send_signal(number)
            assert (process.wait(60), process.stderr.read()) == (0, "Loading zèbre one\n")
            assert helpers
            assert not any(helper.is_running() for helper in helpers)
    first, resumed = (usage.prompt_tokens_details.cached_tokens for usage in usages)
    assert (first, resumed) == (0, usages[1].prompt_tokens - 1)
    assert not [*home.rglob("*.db"), *home.rglob("*.sqlite*"), *home.rglob("settings.json")]


def test_the_fallback_model_answers_to_any_name(tmp_path, home):
    with serve("--fallback-model", tiny_model(tmp_path / "spare.gguf")) as (process, client):
        reply = client.responses.create(model="gpt-5", input="Hi", max_output_tokens=2)
        process.terminate()
        process.wait()
    assert (reply.model, reply.usage.output_tokens) == ("spare", 2)


def test_a_model_that_is_not_there_is_one_line():
    done = subprocess.run([*COMMAND, "--model", "nothing"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "No model is called 'nothing'" in done.stderr


async def test_listening_everywhere_it_prints_addresses_that_clients_can_use(monkeypatch):
    @asynccontextmanager
    async def listening(*_):
        yield "http://0.0.0.0:4653/v1"

    lines = []
    monkeypatch.setattr(command, "listening", listening)
    monkeypatch.setattr(command, "echo", lambda line, err=False: lines.append((line, err)))
    serving = asyncio.create_task(command._serve(None, None, ServerSettings(), "sesame"))
    await until(lambda: lines)
    serving.cancel()
    await asyncio.wait([serving])
    assert lines == [
        ("Serving at http://127.0.0.1:4653/v1", False),
        (f"For other computers: http://{socket.gethostname()}:4653/v1", True),
    ]
