"""A script written against release 27266b5's commands, flags and JSON fields still runs."""

import json

import pytest

from tests.release.subset import NUMBER, assert_holds

FLAGS = {
    "": "--model=m --debug",
    "ask": "--model=m --system=s --temperature=0 --seed=1 --max-tokens=1 --context=16 "
    "--gpu-layers=0 --file=a --file=b --read-all --json",
    "models": "",
    "models list": "--json",
    "models pull": "",
    "models add": "",
    "models remove": "",
    "models ensure-starter": "",
    "chats": "",
    "chats list": "--json",
    "chats import": "",
    "chats export": "--format=json",
    "serve": "--model=m --host=127.0.0.1 --port=0 --context=16 --api-key=k --allow-host=a "
    "--allow-origin=b",
    "doctor": "--json",
}
REPLY = {
    "text": str,
    "reasoning": "",
    "finish_reason": "length",
    "prompt": str,
    "prompt_tokens": int,
    "cached_tokens": int,
    "completion_tokens": 3,
}


@pytest.fixture
def ask(inglenook, home, tiny):
    home.mkdir()
    (home / "settings.json").write_text('{"helper_process": false}')  # It starts sooner.
    flags = "--model", tiny, "--temperature", 0, "--seed", 1, "--max-tokens", 3, "--gpu-layers", 0
    return lambda *arguments, **options: inglenook("ask", *flags, *arguments, **options)


@pytest.mark.parametrize(("command", "flags"), FLAGS.items())
def test_every_command_takes_its_flags(inglenook, command, flags):
    for asking in ("-h", "--help"):
        said = inglenook(*command.split(), *flags.split(), asking)
        assert said.startswith(f"Usage: inglenook {command}")


def test_the_version_and_the_exit_statuses(inglenook):
    assert inglenook("--version").startswith("inglenook ")
    assert inglenook("ask", "--no-such-flag", "--help", status=2) == ""
    assert inglenook("ask", "--model", "nothing", "Hello", status=1) == ""


def test_ask_prints_the_reply_as_text_or_as_json(ask):
    question = "Hello", "--system", "Be brief.", "--context", 512
    reply = json.loads(ask(*question, "--json", piped=b"there"))
    prompt = (
        "<|im_start|>system\nBe brief.<|im_end|>\n"
        "<|im_start|>user\nHello\n\nthere<|im_end|>\n<|im_start|>assistant\n"
    )
    assert_holds(reply, REPLY | {"prompt": prompt, "prompt_tokens": 50, "sources": []})
    assert ask(*question, piped=b"there") == reply["text"] + "\n"


def test_ask_tells_what_it_read_of_files(ask, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("The gate code is 4711.")
    (empty := tmp_path / "empty.txt").touch()
    reply = json.loads(ask("Code?", "--file", notes, "--file", empty, "--read-all", "--json"))
    source = {"file": "notes.txt", "page": None, "line": None, "text": "The gate code is 4711."}
    read = {"sources": [source], "way": "whole", "shares": {"notes.txt": 1}}
    assert_holds(reply, REPLY | read | {"skipped": [{"file": "empty.txt", "reason": str}]})


def test_models_are_added_listed_and_removed(inglenook, tiny):
    assert inglenook("models", "add", tiny) == "tiny\n"
    listed = {
        "name": "tiny",
        "path": str(tiny),
        "size": tiny.stat().st_size,
        "quantisation": "F32",
        "context": 4096,
        "source": str,
        "fit": str,
        "problem": None,
    }
    assert_holds(json.loads(inglenook("models", "list", "--json")), [listed])
    inglenook("models", "remove", tiny)
    assert json.loads(inglenook("models", "list", "--json")) == []


def test_chats_are_listed_and_searched_as_json(data, inglenook):
    chat = {"id": "trip", "title": "Trip to Zürich", "created": NUMBER}
    first = json.loads(inglenook("chats", "list", "--json"))[0]
    assert_holds(first, chat | {"updated": NUMBER, "pinned": True, "model": "first"})
    hit = chat | {"message": "boat", "snippet": "By boat.", "matches": [[0, 2], [3, 7]]}
    assert_holds(json.loads(inglenook("chats", "search", "by", "boat", "--json")), [hit])


@pytest.mark.parametrize("kind", ["json", "md", "html"])
def test_chats_are_exported_in_each_format(data, inglenook, tmp_path, kind):
    inglenook("chats", "export", tmp_path / "out", "--format", kind)
    assert "By train." in (tmp_path / "out" / f"Trip to Zürich.{kind}").read_text("utf-8")


def test_doctor_reports_as_json(inglenook, home):
    report = json.loads(inglenook("doctor", "--json"))
    versions = ["inglenook", "llama-cpp-python", "python", "sqlite", "system"]
    folders = {"data": "", "cache": "cache", "logs": "logs", "models": "models"}
    expected = {
        "versions": dict.fromkeys(versions, str),
        "backends": list,
        "cpu_variant": str,
        "features": str,
        "threads": int,
        "idle_gpu": str | None,
        "folders": {name: str(home / folder) for name, folder in folders.items()},
    }
    assert_holds(report, expected)
    cpu = {"name": str, "description": str, "kind": "cpu", "free": int, "total": int}
    assert_holds(report["devices"][0], cpu)
