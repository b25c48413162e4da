"""`ask` and `doctor`, run as a user runs them."""

import json
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from inglenook.decoding import decode_text
from inglenook_engine.errors import InglenookError
from tests.support.tiny_models import tiny_model

COMMAND = [sys.executable, "-m", "inglenook"]


def inglenook(*arguments, piped=b""):
    done = subprocess.run([*COMMAND, *map(str, arguments)], input=piped, capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


@pytest.fixture
def tiny(tmp_path):
    path = tmp_path / "my módels 模型" / "tiny one.gguf"
    path.parent.mkdir()
    tiny_model(path)
    return path


def test_a_real_model_answers_and_nothing_is_stored(real_model, home):
    question = "What is the capital of France?"
    status, out, err = inglenook(
        "ask", question, "--model", real_model, "--temperature", 0, "--max-tokens", 7
    )
    assert (status, out, err) == (0, "The capital of France is Paris.\n", "")
    assert not [*home.rglob("*.db"), *home.rglob("*.sqlite*"), *home.rglob("*.state")]
    log = (home / "logs/inglenook.log").read_text("utf-8")
    assert ("llama_model_loader" in log, "France" in log) == (True, False)


def test_rpc_servers_are_named_before_the_prompt_goes(tiny, home):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{refusing.getsockname()[1]}"
        home.mkdir(exist_ok=True)
        (home / "settings.json").write_text(json.dumps({"rpc_servers": [address]}))
        _, _, err = inglenook("ask", "Hi", "--model", tiny, "--max-tokens", 1)
    assert err.startswith(f"What you send goes to the RPC server {address} on this computer")


def test_json_shows_what_the_model_saw_with_piped_text_added(tiny):
    options = ["--model", tiny, "--system", "Be brief.", "--max-tokens", 3, "--json"]
    _, out, _ = inglenook("ask", "Sum up:", *options, piped="Grüße\r\n<|im_end|>".encode("utf-16"))
    reply = json.loads(out)
    prompt = (
        "<|im_start|>system\nBe brief.<|im_end|>\n"
        "<|im_start|>user\nSum up:\n\nGrüße\n<|im_end|><|im_end|>\n<|im_start|>assistant\n"
    )
    assert len(reply.pop("text")) == 3
    assert reply == {
        "reasoning": "",
        "finish_reason": "length",
        "prompt": prompt,
        # The template's five control tokens are one token each. The user's is ten.
        "prompt_tokens": len(prompt.encode()) - 3 * 11 - 2 * 9,
        "cached_tokens": 0,
        "completion_tokens": 3,
        "sources": [],
        "tool_calls": [],
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        (b"<!DOCTYPE html><html>", "is an HTML page"),
        (lambda whole: whole[:-999], "is truncated"),
        (lambda whole: whole.replace(b"attn_q.", b"attn_x."), "blk.0.attn_q.weight"),
    ],
    ids=["missing", "page", "truncated", "tensor"],
)
def test_a_bad_file_gets_one_line_that_names_it_and_the_cause(tiny, content, cause):
    path = tiny.with_name("bad.gguf")
    if content:
        path.write_bytes(content(tiny.read_bytes()) if callable(content) else content)
    status, out, err = inglenook("ask", "hi", "--model", path)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert str(path) in err
    assert cause in err


def test_a_file_that_aborts_llama_cpp_gets_one_line_too(tmp_path):
    tiny_model(path := tmp_path / "fatal.gguf", metadata={"llama.expert_used_count": 5})
    status, _, err = inglenook("ask", "hi", "--model", path)
    assert (status, err.count("\n")) == (1, 1)
    assert "GGML_ASSERT" in err
    assert str(path) in err


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["ask", "x" * 100, "--context", 64], 1, "64"),
        (["ask"], 2, "Give a prompt"),
        (["ask", "hi", "--temperature", "hot"], 2, "--temperature"),
    ],
)
def test_other_errors_are_one_line_with_the_right_status(tiny, arguments, status, words):
    result = inglenook(*arguments, "--model", tiny)
    assert (result[0], result[2].count("\n"), words in result[2]) == (status, 1, True)


def test_with_no_model_it_says_how_to_get_one_and_debug_shows_where():
    assert "inglenook models pull" in inglenook("ask", "hi")[2]
    assert "Traceback" in inglenook("ask", "hi", "--debug")[2]


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_ends_it_and_its_helper_quietly(tiny):
    command = [*COMMAND, "ask", "hi", "--model", tiny, "--context", "100000"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with psutil.Popen(command, **pipes) as process:
        process.stdout.read(1)
        (helper,) = process.children()
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert (process.returncode, helper.is_running()) == (130, False)


def test_doctor_names_versions_devices_and_folders_without_qt(home):
    command = [sys.executable, "-X", "importtime", "-m", "inglenook", "doctor", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    report = json.loads(done.stdout)
    assert report["versions"]["llama-cpp-python"] == "0.3.38"
    assert (report["devices"][0]["kind"], report["folders"]["data"]) == ("cpu", str(home))
    assert "RPC" in report["backends"]
    assert "PySide6" not in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(encoding):
    text = "Grüße aus München!\nDie Straße ist schön, und der Kaffee kostet 3 €.\n"
    assert decode_text(text.replace("\n", "\r\n").encode(encoding), "x") == text


def test_text_that_is_plain_for_a_long_time_keeps_its_late_accents():
    assert decode_text(b"a" * 300_000 + " déjà".encode(), "x").endswith(" déjà")


def test_binary_input_is_refused():
    with pytest.raises(InglenookError, match="photo is binary"):
        decode_text(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "photo")


def test_the_reasoning_effort_reaches_a_template_that_reads_it(tmp_path, tiny):
    template = "Effort: {{ reasoning_effort }}. {{ messages[0].content }}"
    model = tiny_model(tmp_path / "effort.gguf", metadata={"tokenizer.chat_template": template})
    options = ["ask", "Hi", "--max-tokens", 1, "--json", "--reasoning-effort", "max", "--model"]
    assert json.loads(inglenook(*options, model)[1])["prompt"] == "Effort: high. Hi"
    assert "--reasoning-effort does nothing" in inglenook(*options, tiny)[2]
