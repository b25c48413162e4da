"""`ask --file`, run as a user runs it."""

import json
import subprocess
import sys

from tests.support.document_files import LEASE, long_lease, pdf
from tests.support.tiny_models import tiny_model


def ask(*arguments):
    command = [sys.executable, "-m", "inglenook", "ask", *map(str, arguments)]
    done = subprocess.run(command, input=b"", capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_a_real_model_answers_from_a_passage_and_says_which(real_model, tmp_path, home):
    files = "--file", long_lease(tmp_path / "lease.pdf"), "--file", pdf(tmp_path / "a.pdf", [None])
    options = "--model", real_model, "--context", 1024, "--temperature", 0, "--max-tokens", 40
    status, out, err = ask("How much is the rent?", *files, *options, "--json")
    reply = json.loads(out)
    assert (status, reply["way"], "950" in reply["text"]) == (0, "keywords", True)
    assert reply["sources"] == [{"file": "lease.pdf", "page": 3, "line": None, "text": LEASE[0]}]
    assert err.startswith("a.pdf is scanned")
    assert not (home / "chats.sqlite").exists()


def test_with_no_readable_file_it_fails_in_one_line(tmp_path):
    status, out, err = ask("Hi", "--file", tmp_path / "gone", "--model", tiny_model(tmp_path / "m"))
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert "gone cannot be read" in err


def test_a_folder_names_what_it_left_out_but_a_named_secret_is_read(tmp_path):
    (folder := tmp_path / "app").mkdir()
    for name in (".gitignore", "a.md", "local.json", "id_rsa", "a.pem"):
        (folder / name).write_text("local.json" if name == ".gitignore" else name)
    files = "--file", folder, "--file", folder / "a.pem"
    options = "--model", tiny_model(tmp_path / "m"), "--max-tokens", 1, "--json"
    status, out, err = ask("Hi", *files, *options)
    reply = json.loads(out)
    assert (status, [*reply["shares"]]) == (0, ["app/a.md", "a.pem"])
    assert "app/id_rsa (may be a secret), app/local.json (ignored by Git)" in err
    assert {"file": "app/local.json", "reason": "Left out: ignored by Git."} in reply["skipped"]
