import sys

import pytest

from inglenook_build import system
from inglenook_build.steps import SetupError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="stands in for Linux's tools")


@pytest.mark.parametrize(
    ("installer", "command"),
    [
        ("apt-get", "sudo apt-get install -y --no-install-recommends build-essential"),
        ("dnf", "sudo dnf install -y gcc-c++"),
        ("pacman", "sudo pacman -S --needed --noconfirm base-devel"),
    ],
)
def test_where_a_password_is_needed_the_command_is_printed(programs, installer, command):
    programs(installer)
    programs("id", "echo 1000")
    programs("sudo", "exit 1")
    with pytest.raises(SetupError) as error:
        system.need_compiler()
    assert str(error.value) == f"A C++ compiler is missing. Run: {command}"


def test_only_the_missing_library_is_installed_where_no_password_is_needed(
    programs, monkeypatch, tmp_path
):
    programs("dnf", f'echo "$@" > "{tmp_path}/asked"')
    programs("id", "echo 0")
    monkeypatch.setattr(system, "can_load", lambda name: name != "libxcb-cursor.so.0")
    system.need_qt_libraries()
    assert (tmp_path / "asked").read_text() == "install -y xcb-util-cursor\n"


def test_an_unknown_system_is_warned_and_not_stopped(programs, monkeypatch, capsys):
    monkeypatch.setattr(system, "can_load", lambda name: name != "libEGL.so.1")
    system.need_qt_libraries()
    assert "libEGL.so.1" in capsys.readouterr().err
