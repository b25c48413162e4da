import functools
import json
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from inglenook.cli.main import inglenook
from inglenook.services import open_services
from tests.support.model_files import gguf_bytes, put, safetensors_repository
from tests.support.scripted_app import ScriptedMachine

REPO = "acme/Small-GGUF"
CONTENT = gguf_bytes(values=50_000)
PROGRAM = [sys.executable, "-c", "from inglenook.cli.main import main; main()", "models"]


@pytest.fixture
def run(monkeypatch, hub):
    hub.repos[REPO] = {"Small-Q4_K_M.gguf": CONTENT}
    scripted = functools.partial(open_services, ScriptedMachine())
    monkeypatch.setattr("inglenook.services.open_services", scripted)
    return lambda *words: (
        CliRunner().invoke(inglenook, ["models", *words], catch_exceptions=False).stdout
    )


def test_a_model_is_pulled_listed_and_removed(run, home):
    assert run("list", "--json") == "[]\n"
    assert run("pull", REPO) == "Small-Q4_K_M\n"
    path = home / "models" / REPO / "Small-Q4_K_M.gguf"
    assert json.loads(run("list", "--json")) == [
        {
            "name": "Small-Q4_K_M",
            "path": str(path),
            "size": len(CONTENT),
            "quantisation": "Q4_K_M",
            "context": 4096,
            "source": "Inglenook",
            "fit": "cpu",
            "problem": None,
            "sees_images": False,
            "uses_tools": False,
        }
    ]
    assert run("remove", "small-q4_k_m") == "Deleted Small-Q4_K_M.\n"
    assert not path.exists()
    assert "models pull" in run("list")


def test_an_mtp_file_is_declined_and_later_added_to_the_quantisation_that_is_here(run, hub, home):
    mtp = gguf_bytes(tensors=["blk.1.nextn.eh_proj.weight"])
    hub.repos[REPO] |= {"Small-Q8_0.gguf": CONTENT, "mtp-Small-Q8_0.gguf": mtp}
    for words, files in (
        ([f"{REPO}:Q8_0", "--no-mtp"], {"Small-Q8_0"}),
        ([REPO, "--mtp"], {"Small-Q8_0", "mtp-Small-Q8_0"}),
    ):
        assert run("pull", *words) == "Small-Q8_0\n"
        assert {path.stem for path in (home / "models").rglob("*.gguf")} == files


def test_the_table_keeps_names_whole_and_explains_bad_files(run, tmp_path):
    name = "[bold]" + "long" * 30
    put(tmp_path / f"mine/{name}.gguf", CONTENT)
    put(tmp_path / "mine/cut.gguf", CONTENT[:-99])
    put(tmp_path / "mine/mmproj.gguf", gguf_bytes("clip"))
    assert "mmproj (a projector, " in run("add", str(tmp_path / "mine"))
    table = " ".join(run("list").split())
    assert f"{name} 200 kB Q4_K_M 4k fits in memory Your files" in table
    assert "cut.gguf is truncated" in table
    assert "mmproj" not in table


def test_the_starter_is_pulled_only_when_nothing_can_chat(run, hub, home):
    hub.repos["HuggingFaceTB/SmolLM2-360M-Instruct"] = safetensors_repository()
    put(home / "models/mmproj.gguf", gguf_bytes("clip"))
    run("ensure-starter")
    assert "SmolLM2-360M-Instruct-Q8_0" in run("list")
    run("remove", "SmolLM2-360M-Instruct-Q8_0")
    put(home / "models/other.gguf")
    hub.requests.clear()
    assert (run("ensure-starter"), hub.requests) == ("", [])


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_stops_a_pull_quietly_and_the_same_command_resumes_it(run, hub):
    hub.faults = ["stall"]
    with subprocess.Popen([*PROGRAM, "pull", REPO], stderr=subprocess.PIPE, text=True) as pull:
        next(line for line in pull.stderr if line.startswith("Downloading 50% 100 kB of 200 kB"))
        pull.send_signal(signal.SIGINT)
        assert "Traceback" not in pull.stderr.read()
    assert pull.returncode == 130
    run("pull", REPO)
    assert hub.downloads() == [None, f"bytes={len(CONTENT) // 2}-"]


def test_an_error_is_one_line(hub):
    result = subprocess.run([*PROGRAM, "pull", "acme/absent"], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "acme/absent does not exist or is private" in result.stderr
