import json
import shutil
import subprocess
import sys

import pytest

from inglenook_build import commands, environment
from inglenook_build.places import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="stands in for Linux's tools")

# The real run.py, but for the slow installation and the system's packages.
RUN = """
import runpy, sys
sys.path.insert(0, {packaging!r})
from inglenook_build import environment, system
environment.install = lambda venv, portable, dev: print("installing", file=sys.stderr)
system.need_qt_libraries = lambda: None
runpy.run_path({run!r}, run_name="__main__")
"""


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "my chéckout"
    shutil.copytree(ROOT / "packaging", root / "packaging")
    for name in ("run.py", "pyproject.toml", "app/inglenook/__init__.py"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, root / name)
    (root / ".venv/bin").mkdir(parents=True)
    for name in ("inglenook", "pytest", "ruff", "mypy", "lint-imports"):
        script = root / ".venv/bin" / name
        script.write_text(
            f'#!/bin/sh\necho "{name} $*"\ncase "{name}$2" in mypy|*ensure-starter) exit 3;; esac\n'
        )
        script.chmod(0o755)
    return root


def run(checkout, *arguments):
    code = RUN.format(packaging=str(checkout / "packaging"), run=str(checkout / "run.py"))
    command = [sys.executable, "-I", "-S", "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=checkout.parent)


def test_the_window_opens_even_if_the_starter_cannot_be_fetched(checkout):
    done = run(checkout)
    assert done.stdout.splitlines() == ["inglenook models ensure-starter", "inglenook "]
    assert done.returncode == 0


def test_other_arguments_go_to_the_app_and_set_up_stays_off_its_output(checkout):
    assert run(checkout, "ask", "--json").stdout == "inglenook ask --json\n"


def test_set_up_is_done_again_only_when_something_that_it_depends_on_changes(checkout):
    def installs(*arguments):
        return "installing" in run(checkout, *arguments).stderr

    assert [installs("doctor"), installs("doctor")] == [True, False]
    assert [installs("test"), installs("test"), installs("doctor")] == [True, False, False]
    with (checkout / "packaging/constraints.txt").open("a") as pins:
        pins.write("six==1.16.0\n")
    assert installs("doctor")


def test_set_up_is_done_again_when_the_systems_python_is_replaced(checkout, tmp_path):
    (python := tmp_path / "python3.11").touch()
    (checkout / ".venv/bin/python").symlink_to(python)
    run(checkout, "doctor")
    assert "installing" not in run(checkout, "doctor").stderr
    python.unlink()
    assert "installing" in run(checkout, "doctor").stderr


def test_further_arguments_go_to_pytest(checkout):
    command = run(checkout, "test", "-k", "stop").stdout.split()
    assert (command[:3], command[-2:]) == (["pytest", "-n", "auto"], ["-k", "stop"])


def test_check_runs_every_tool_and_fails_if_one_does(checkout):
    done = run(checkout, "check")
    assert done.stdout.splitlines() == [
        "ruff check",
        "ruff format --check",
        "mypy ",
        "lint-imports ",
    ]
    assert done.returncode == 1
    assert done.stderr.endswith("Error: These checks failed: mypy.\n")


@pytest.mark.parametrize(
    ("arguments", "window"),
    [
        ([], True),
        (["--model", "ask"], True),
        (["--debug", "--model=x"], True),
        (["--debug", "serve"], False),
        (["ask", "--model", "x"], False),
        (["--help"], False),
    ],
)
def test_only_the_window_needs_qts_libraries(arguments, window):
    assert commands.opens_window(arguments) is window


def test_an_engine_of_the_same_version_but_another_build_is_noticed(tmp_path):
    record = tmp_path / "lib/python3.11/site-packages/llama_cpp_python-0.3.38.dist-info"
    record.mkdir(parents=True)
    sha256_of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    (record / "direct_url.json").write_text(json.dumps({"hash": f"sha256={sha256_of_abc}"}))
    wheel = tmp_path / "engine.whl"
    wheel.write_bytes(b"abc")
    assert environment.has_wheel(tmp_path, wheel)
    wheel.write_bytes(b"abd")
    assert not environment.has_wheel(tmp_path, wheel)
