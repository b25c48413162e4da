"""The real window, on a display and a D-Bus session of its own, read over AT-SPI."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

NEEDED = ("xvfb-run", "dbus-run-session")
AT_SPI = Path("/usr/share/dbus-1/services/org.a11y.Bus.service")


@pytest.mark.skipif(
    not (all(map(shutil.which, NEEDED)) and AT_SPI.exists()),
    reason="needs xvfb, dbus and at-spi2-core",
)
def test_no_page_panel_or_pop_up_has_an_unnamed_control(tmp_path, pytestconfig):
    from tests.support import atspi

    environment = {
        **os.environ,
        "QT_QPA_PLATFORM": "xcb",
        "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
        # These keep the desktop's own accessibility bus and settings out of it.
        "XDG_RUNTIME_DIR": str(tmp_path),
        "GSETTINGS_BACKEND": "memory",
    }
    environment.pop("AT_SPI_BUS_ADDRESS", None)
    screen = ("xvfb-run", "--auto-servernum", "--server-args=-screen 0 1400x1600x24")
    done = subprocess.run(
        [*screen, "dbus-run-session", sys.executable, "-m", "tests.support.atspi_tour"],
        env=environment,
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    tour = json.loads(next(line for line in done.stdout.splitlines() if line.startswith("{")))
    scenes = {name: [atspi.Node(*each) for each in nodes] for name, nodes in tour["scenes"].items()}
    first_seen_in = {}
    for scene, nodes in scenes.items():
        for node in nodes:
            for fault in atspi.faults(node):
                first_seen_in.setdefault(fault, scene)

    assert tour["not_run"] == []
    # The tour ends by adding a button with two faults, which shows that faults are found.
    assert list(first_seen_in.values()) == ["Planted faults"] * 2, first_seen_in
    # These are in a pop-up, a message and a panel, so the walk went that deep.
    names = {node.name for nodes in scenes.values() for node in nodes}
    assert {"Type a command", "Allow once", "Copy code", "Temperature"} <= names
    # Every version of Orca speaks a notification, but only newer ones an announcement.
    assert ("notification", "Words to speak") in [node[:2] for node in scenes["An announcement"]]
