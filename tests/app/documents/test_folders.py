"""What stays out of an attached folder."""

import random
import shutil
import subprocess

import pytest

from inglenook.documents.folders import walk


@pytest.fixture(autouse=True)
def no_ignore_file_of_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def make(top, files):
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def found(top):
    return {path.as_posix(): reason for path, reason in walk(top)}


def test_ignore_files_above_beside_and_below_all_count(tmp_path):
    ignores = {
        ".gitignore": "*.md",
        "config/git/ignore": "mine.txt",
        "repo/.git/info/exclude": "local.txt",
        "repo/.gitignore": "*.log\n/app/data/\n!\n",
        "repo/app/sub/.gitignore": "!keep.log\nown.txt",
    }
    ignored = ["mine.txt", "local.txt", "a.log", "sub/own.txt"]
    kept = ["a.md", "own.txt", "sub/keep.log"]
    make(tmp_path, ignores | {f"repo/app/{name}": "x" for name in [*ignored, *kept, "data/a"]})
    assert found(tmp_path / "repo/app") == (
        dict.fromkeys([*ignored, "data"], "ignored by Git") | dict.fromkeys(kept)
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_ignore_file_may_come_from_windows(tmp_path, encoding):
    make(tmp_path, {".gitignore": "a.txt\r\nb.txt\r\n".encode(encoding), "a.txt": "x"})
    assert found(tmp_path) == {"a.txt": "ignored by Git"}


def test_an_ignored_folder_that_is_chosen_is_read_under_the_other_rules(tmp_path):
    make(tmp_path, {".gitignore": "*.log\ndata/", "data/a.csv": "x", "data/a.log": "x"})
    assert found(tmp_path / "data") == {"a.csv": None, "a.log": "ignored by Git"}


def test_usual_secrets_stay_out_by_name_or_by_content_and_code_about_them_does_not(tmp_path):
    secrets = ["id_rsa", "tls/Server.PEM", ".env.local", "prod.env", "secrets.json", "a.tfstate"]
    key = '{"private_key": "-----BEGIN PRIVATE KEY-----\\nAAAAAAAAAAAA"}'
    code = {"secrets.py": 'HEAD = "-----BEGIN PRIVATE KEY-----"', "secretary.txt": "x"}
    make(tmp_path, dict.fromkeys(secrets, "x") | {"robot.json": key} | code)
    assert found(tmp_path) == (
        dict.fromkeys([*secrets, "robot.json"], "may be a secret") | dict.fromkeys(code)
    )


@pytest.mark.skipif(not shutil.which("git"), reason="It compares with Git.")
def test_no_file_that_git_ignores_is_read(tmp_path):
    folders = ["", "a/", "a/b/", "b/", "b/a/"]
    make(tmp_path, {folder + name: "x" for folder in folders for name in ("x.log", "y.txt", "z")})
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    patterns = ["*.log", "a", "a/", "/b", "b/*", "**/z", "a/**", "a/**/y.txt", "*", "*/", "y.*"]
    chance = random.Random(1)
    for _ in range(150):
        ignores = {
            f"{folder}.gitignore": "\n".join(
                chance.choice(["", "!"]) + each for each in chance.sample(patterns, 3)
            )
            for folder in ("", "a/")
        }
        make(tmp_path, ignores)
        command = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
        listed = subprocess.check_output(command, cwd=tmp_path, text=True).split()
        read = {name for name, reason in found(tmp_path).items() if not reason}
        assert read == {name for name in listed if ".gitignore" not in name}, ignores
