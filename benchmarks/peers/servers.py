"""Starts each contender on loopback with the same file and context, and talks to it."""

import json
import math
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path

import psutil

from inglenook_engine.cores import usable_cores

CONTEXT = 8192
SYSTEM = {"role": "system", "content": "You are a helpful assistant."}


@dataclass
class Timing:
    sent: float
    arrivals: list = field(default_factory=list)
    text: str = ""
    prompt_tokens: int = 0
    tokens: int = 0

    @property
    def first_token(self):
        return self.arrivals[0] - self.sent


class Server:
    """A server process. Started with no model, it gives the idle memory that is subtracted."""

    ready_path = "/health"
    model_name = "model"
    repeats = 2
    """How many samples to take of the slow rows."""

    def __init__(self, program, model, folder, *flags, settings=None):
        self.program, self.model, self.folder, self.flags = program, model, folder, flags
        self.settings = settings or {}
        """What to put in Inglenook's settings file."""
        self.process = None
        folder.mkdir()

    def __enter__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        command, variables = self.command()
        # Each server is to wait for its threads in its own way, whatever this shell has set.
        inherited = {key: os.environ[key] for key in os.environ if not re.match("G?OMP_|KMP_", key)}
        self.environment = inherited | {"HOME": str(self.folder)} | variables
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), env=self.environment, stdout=log, stderr=log
            )
        try:
            while not self._answers():
                assert self.process.poll() is None, (self.folder / "log").read_text()
                time.sleep(0.1)
            if self.model:
                self.prepare()
                self.chat(["Hello."], 4)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()

    def family(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def resident_mib(self):
        return sum(each.memory_info().rss for each in self.family()) / 2**20

    def peak_mib(self):
        """Linux only."""
        reports = [Path(f"/proc/{each.pid}/status").read_text() for each in self.family()]
        return sum(int(re.search(r"VmHWM:\s+(\d+)", report)[1]) for report in reports) / 1024

    def prepare(self):
        pass

    def restart(self):
        """Restart it. Return the seconds spent restoring its state, if that is a separate call."""
        self.__exit__()
        self.__enter__()
        return 0.0

    def send(self, method, path, body=None):
        connection = HTTPConnection("127.0.0.1", self.port)
        content = body and json.dumps(body)
        connection.request(method, path, content, {"Content-Type": "application/json"})
        return connection

    def call(self, method, path, body=None):
        with closing(self.send(method, path, body)) as connection:
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return response.read()

    def ask(self, texts, most, temperature=0.8, seed=1):
        """Send a chat of alternating turns, and give the open connection."""
        roles = ("user", "assistant")
        turns = [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)]
        body = {
            "model": self.model_name,
            "messages": [SYSTEM, *turns],
            "max_tokens": most,
            "temperature": temperature,
            "top_p": 0.95,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        body |= {} if seed is None else {"seed": seed}
        return self.send("POST", "/v1/chat/completions", body)

    def chat(self, texts, most, timing=None, seconds=math.inf, **sampling):
        """Stream a reply. It is cut short `seconds` after its first token."""
        timing = timing or Timing(time.monotonic())
        with closing(self.ask(texts, most, **sampling)) as connection:
            response = connection.getresponse()
            assert response.status == 200, response.read()
            for line in response:
                if not line.startswith(b"data: {"):
                    continue
                chunk = json.loads(line[6:])
                for choice in chunk["choices"]:
                    if (text := choice["delta"].get("content")) or choice.get("finish_reason"):
                        timing.arrivals.append(time.monotonic())
                        timing.text += text or ""
                if timing.arrivals and timing.arrivals[-1] - timing.arrivals[0] > seconds:
                    timing.tokens = len(timing.arrivals)
                    break
                if usage := chunk.get("usage"):
                    timing.tokens = usage["completion_tokens"]
                    timing.prompt_tokens = usage["prompt_tokens"]
        return timing

    def _answers(self):
        try:
            return self.call("GET", self.ready_path) is not None
        except (OSError, AssertionError):
            return False


class Inglenook(Server):
    def command(self):
        command = [sys.executable, "-m", "inglenook", "serve", "--port", self.port]
        if self.model:
            command += ["--model", self.model, "--context", CONTEXT]
        (self.folder / "settings.json").write_text(json.dumps(self.settings), "utf-8")
        return command, {"INGLENOOK_HOME": str(self.folder), "INGLENOOK_OTHER_APPS": "0"}

    def prepare(self):
        self.model_name = self.model.stem
        while self.model_name not in self.call("GET", "/v1/models").decode():
            time.sleep(0.1)


class LlamaServer(Server):
    def command(self):
        command = [self.program, "--host", "127.0.0.1", "--port", self.port, "--offline"]
        if self.model:
            command += ["-m", self.model, "-c", CONTEXT, *self.flags]
        return command, {}


class SavedSlots(LlamaServer):
    """The client saves the chat's slot before a restart, and restores it after."""

    def command(self):
        command, variables = super().command()
        return [*command, "-np", 1, "--slot-save-path", self.folder], variables

    def restart(self):
        self.call("POST", "/slots/0?action=save", {"filename": "chat.bin"})
        super().restart()
        began = time.monotonic()
        self.call("POST", "/slots/0?action=restore", {"filename": "chat.bin"})
        return time.monotonic() - began


class Ollama(Server):
    ready_path = "/api/version"
    repeats = 1

    def command(self):
        variables = {"OLLAMA_HOST": f"127.0.0.1:{self.port}", "OLLAMA_NO_CLOUD": "1"}
        variables |= {"OLLAMA_MODELS": str(self.folder / "models"), "OLLAMA_KEEP_ALIVE": "-1"}
        return [self.program, "serve"], variables

    def prepare(self):
        recipe = self.folder / "Modelfile"
        if not recipe.exists():
            values = {"num_ctx": CONTEXT, "num_thread": usable_cores(), "top_k": 40}
            values |= {"min_p": 0.05, "repeat_penalty": 1}
            lines = [f"PARAMETER {name} {value}\n" for name, value in values.items()]
            recipe.write_text(f"FROM {self.model}\n{''.join(lines)}")
            command = [self.program, "create", self.model_name, "-f", recipe]
            subprocess.run(command, env=self.environment, check=True, capture_output=True)
