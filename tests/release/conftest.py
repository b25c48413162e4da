"""These tests hold every later version to release 27266b5: its stored data and its interfaces.

When internals move, change how a test reaches them. Never change what it expects, nor format_1/.
"""

import io
import json
import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.tiny_models import tiny_model


@pytest.fixture
def inglenook(monkeypatch, capsys):
    """Runs the command in this process, checks its exit status, and gives what it printed."""

    def run(*arguments, status=0, piped=b""):
        capsys.readouterr()
        with monkeypatch.context() as patch:
            patch.setattr(sys, "argv", ["inglenook", *map(str, arguments)])
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
            with pytest.raises(SystemExit) as ended:
                runpy.run_module("inglenook", run_name="__main__")
        printed = capsys.readouterr()
        assert (ended.value.code or 0) == status, printed.err
        return printed.out

    return run


@pytest.fixture
def untouched_data(home):
    """The release's data folder, as INGLENOOK_HOME. Its own path is stored as `$DATA`."""
    shutil.copytree(Path(__file__).parent / "format_1" / "data", home)
    for file in home.rglob("*.json"):
        stored = file.read_text("utf-8")
        text = re.sub(r'"\$DATA/(.*?)"', lambda path: json.dumps(str(home / path[1])), stored)
        file.write_text(text, "utf-8")
    return home


@pytest.fixture
def data(untouched_data):
    """The same, less the settings that would make the app use the network."""
    file = untouched_data / "settings.json"
    settings = json.loads(file.read_bytes())
    for name in ("server", "rpc_servers", "remotes", "models"):
        del settings[name]
    file.write_text(json.dumps(settings))
    return untouched_data


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A real model with random weights. Its greedy reply is ASCII and never ends by itself."""
    return tiny_model(tmp_path_factory.mktemp("release") / "tiny.gguf")


@pytest.fixture(scope="session")
def tiny_embedder(tiny):
    return tiny_model(tiny.with_name("vectors.gguf"), metadata={"llama.pooling_type": 1})
