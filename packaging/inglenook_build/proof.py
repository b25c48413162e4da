"""Proves the Linux installers on a bare system, an old CPU and a Vulkan device."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from . import desktop, driver, smoke
from .clean_root import HOME, CleanRoot, InstalledApp
from .driver import expect
from .places import BUILD, DIST
from .steps import SetupError, exit_status, say
from .system import Package

TOOLS = {
    "debootstrap": Package("debootstrap", "debootstrap", "debootstrap"),
    "qemu-x86_64-static": Package("qemu-user-static", "qemu-user-static", "qemu-user-static"),
    "weston": Package("weston", "weston", "weston"),
}
BUNDLE = Path("/usr/lib/inglenook")


def prove(deb: Path, archive: Path, shots: Path) -> None:
    if os.geteuid():
        raise SetupError("The proof makes a chroot, so it must be run as root.")
    desktop.need(TOOLS)
    shutil.rmtree(shots, ignore_errors=True)
    shots.mkdir(parents=True)
    root = CleanRoot()
    app = InstalledApp(root, "inglenook")
    with step("The .deb installs on a bare Debian with no Python"):
        root.make()
        root.apt("install", root.put(deb, "/tmp"))
        expect(not any(root.outside("/usr/bin").glob("python*")), "no Python in the root")
        model = root.put(smoke.small_model(root.outside(BUNDLE / "inglenook")), HOME)
    with step("Without a Vulkan loader it answers on the CPU, and says why"):
        report = app.json("doctor")
        print(f"    CPU variant {report['cpu_variant']}. {report['idle_gpu']}")
        expect(report["cpu_variant"] != "native", "a portable engine")
        expect("Vulkan" in (report["idle_gpu"] or ""), "doctor to name Vulkan's loader")
        app.answers(model)
    with step("A user with no network chats, stops a reply, quits and finds the chat again"):
        app.add_sample_chat()
        root.give_home_to_user()
        chat_on_x11(root, app, model, shots)
    with step("The window works on Wayland"):
        chat_on_wayland(root, app, model, shots)
    with step("On a CPU without AVX2 it answers"):
        on_an_old_cpu(root, model)
    with step("With Mesa's software Vulkan device it offloads layers and answers"):
        on_vulkan(root, app, model)
    with step("Removing it keeps the chats, and the portable archive finds them"):
        root.apt("purge", "inglenook")
        expect(not root.outside(BUNDLE).exists(), "the program to be gone")
        unpack = ("tar", "-xf", archive, "-C", root.outside(HOME))
        subprocess.run(unpack, check=True)
        portable = InstalledApp(root, HOME / "inglenook/inglenook")
        expect(portable.json("chats", "search", "dragon"), "the chat to be kept")
        portable.answers(model)
    say(f"All proved. Look at the screenshots in {shots}.")


@contextmanager
def step(claim: str) -> Iterator[None]:
    say(claim)
    start = time.monotonic()
    yield
    print(f"    Yes ({time.monotonic() - start:.0f} s)", flush=True)


def chat_on_x11(root: CleanRoot, app: InstalledApp, model: Path, shots: Path) -> None:
    opener = root.outside("/usr/local/bin/xdg-open")
    opener.write_text('#!/bin/sh\nenv > "$HOME/part" && mv "$HOME/part" "$HOME/opened"\n')
    opener.chmod(0o755)
    with desktop.screen() as screen:
        with app.window(screen, "--model", model) as window:
            # Now and then the model ends its story before Stop can be pressed.
            stopped = any(app.chat(screen, driver.STORY, 150) == "stopped" for _ in range(3))
            expect(stopped, "Stop to stop a reply")
            screen.capture(shots / "1-stopped.png")
            children = psutil.Process(window.pid).children()
            expect(any("--engine-helper" in each.cmdline() for each in children), "a helper")
            app.chat(screen, driver.CAPITAL)
        with app.window(screen):
            title = app.json("chats", "search", "twenty chapters")[0]["title"]
            app.open_chat(screen, "twenty chapters", re.sub(r"\W", ".", title[:20]))
            screen.capture(shots / "2-found-again.png")
            app.open_chat(screen, driver.SAMPLE_TITLE, driver.SAMPLE_TITLE)
            screen.capture(shots / "3-maths-and-code.png")
            screen.press("ctrl+shift+p")
            screen.type("log folder")
            screen.press("Return")
            opened = root.outside(HOME / "opened")
            desktop.wait_for("the log folder to open", opened.exists)
            leaks = [line for line in opened.read_text().splitlines() if str(BUNDLE) in line]
            expect(not leaks, f"the file manager to get none of the bundle's paths: {leaks}")
    errors = [line for line in log_of(root).splitlines() if "Traceback" in line]
    expect(not errors, f"no error in the log: {errors}")


def chat_on_wayland(root: CleanRoot, app: InstalledApp, model: Path, shots: Path) -> None:
    """Weston shows on a virtual X11 screen, which the app itself is not told of."""
    sockets = root.outside("/run/wayland")
    sockets.mkdir(mode=0o755)
    with desktop.screen() as screen:
        weston = subprocess.Popen(
            [
                *("weston", "--backend=x11-backend.so", "--shell=kiosk-shell.so", "--use-pixman"),
                *("--no-config", "--width=1280", "--height=860", "--socket=display"),
            ],
            env=os.environ | {"DISPLAY": screen.display, "XDG_RUNTIME_DIR": str(sockets)},
            stderr=subprocess.DEVNULL,
            umask=0,
        )
        with desktop.running(weston):
            desktop.wait_for("Weston to start", (sockets / "display").exists)
            wayland = {"QT_QPA_PLATFORM": "wayland", "WAYLAND_DISPLAY": "/run/wayland/display"}
            with app.window(screen, "--model", model, title="^Weston", DISPLAY="", **wayland):
                app.chat(screen, driver.CAPITAL)
                screen.capture(shots / "4-wayland.png")


def on_an_old_cpu(root: CleanRoot, model: Path) -> None:
    qemu = root.put(shutil.which("qemu-x86_64-static") or "", "/usr/local/bin")
    app = InstalledApp(root, qemu, "-cpu", "Nehalem", BUNDLE / "inglenook")
    # A program that is started from within qemu-user runs on the real CPU. So the launcher is
    # told that it has restarted itself already, and the model is kept out of a helper process.
    env = {
        "_PYI_ARCHIVE_FILE": str(BUNDLE / "inglenook"),
        "_PYI_PARENT_PROCESS_LEVEL": "-1",
        "LD_LIBRARY_PATH": str(BUNDLE / "_internal"),
        "INGLENOOK_HOME": str(without_helper(root, "old-cpu")),
    }
    variant = app.json("doctor", **env)["cpu_variant"]
    print(f"    CPU variant {variant}")
    expect(variant == "sse42", f"the sse42 variant, not {variant}")
    app.answers(model, **env)


def on_vulkan(root: CleanRoot, app: InstalledApp, model: Path) -> None:
    root.apt("install", "libvulkan1", "mesa-vulkan-drivers")
    # ggml passes over a software device unless it is named.
    env = {"GGML_VK_VISIBLE_DEVICES": "0"}
    devices = [device["description"] for device in app.json("doctor", **env)["devices"]]
    expect(any("llvmpipe" in device for device in devices), f"llvmpipe among {devices}")
    app.answers(model, "--gpu-layers=8", **env)
    offloaded = re.findall(r"offloaded (\d+)/(\d+) layers", log_of(root))
    expect(offloaded and offloaded[-1][0] == "8", f"8 layers on the device, not {offloaded}")
    expect("Vulkan0 model buffer size" in log_of(root), "weights in the device's memory")
    print(f"    {devices[-1]}: 8 of {offloaded[-1][1]} layers")


def without_helper(root: CleanRoot, name: str) -> Path:
    root.outside(HOME / name).mkdir()
    root.outside(HOME / name / "settings.json").write_text('{"helper_process": false}')
    root.give_home_to_user()
    return HOME / name


def log_of(root: CleanRoot) -> str:
    logs = sorted(root.outside(HOME / ".local/state/inglenook/log").glob("*.log"))
    expect(logs, "a log")
    return "".join(path.read_text("utf-8") for path in logs)


def main() -> int:
    deb, archive = (next(DIST.glob(pattern), None) for pattern in ("*.deb", "*.tar.xz"))
    if not (deb and archive):
        raise SetupError("There is nothing to prove in dist/. Run: python run.py package")
    prove(deb, archive, BUILD / "proof")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
