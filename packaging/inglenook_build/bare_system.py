"""The proof's steps that only a bare Debian can show. They share the user's usual data folder."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import psutil

from . import desktop, driver
from .clean_root import HOME, CleanRoot, InstalledApp
from .driver import expect
from .models import small_model
from .places import DIST
from .steps import SetupError, run

BUNDLE = Path("/usr/lib/inglenook")


def installer(pattern: str) -> Path:
    if found := next(DIST.glob(pattern), None):
        return found
    raise SetupError(f"There is no {pattern} in dist/. Run: python run.py package")


def install_deb(root: CleanRoot) -> None:
    deb = installer("*.deb")
    root.make()
    shutil.copy(deb, root.outside("/tmp"))
    root.apt("install", f"/tmp/{deb.name}")
    expect(not any(root.outside("/usr/bin").glob("python*")), "no Python in the root")


def explains_the_missing_vulkan_loader(app: InstalledApp) -> None:
    report = app.json("doctor")
    print(f"    CPU variant {report['cpu_variant']}. {report['idle_gpu']}")
    expect(report["cpu_variant"] != "native", "a portable engine")
    expect("Vulkan" in (report["idle_gpu"] or ""), "doctor to name Vulkan's loader")


def stops_a_reply_and_finds_it_again(app: InstalledApp) -> None:
    opener = app.root.outside("/usr/local/bin/xdg-open")
    opener.write_text('#!/bin/sh\nenv > "$HOME/part" && mv "$HOME/part" "$HOME/opened"\n')
    opener.chmod(0o755)
    (opened := app.root.outside(HOME / "opened")).unlink(missing_ok=True)
    app.add_sample_chat()
    with desktop.screen() as screen:
        with app.window(screen, "--model", small_model(app)) as window:
            # Now and then the model ends its story before Stop can be pressed.
            stopped = any(app.chat(screen, driver.STORY, 150) == "stopped" for _ in range(3))
            expect(stopped, "Stop to stop a reply")
            app.photograph(screen, "stopped")
            children = psutil.Process(window.pid).children()
            expect(any("--engine-helper" in each.cmdline() for each in children), "a helper")
            app.chat(screen, driver.CAPITAL)
        with app.window(screen):
            title = app.json("chats", "search", "twenty chapters")[0]["title"]
            app.open_chat(screen, "twenty chapters", re.sub(r"\W", ".", title[:20]))
            app.photograph(screen, "found-again")
            app.open_chat(screen, driver.SAMPLE_TITLE, driver.SAMPLE_TITLE)
            app.photograph(screen, "maths-and-code")
            app.command(screen, "log folder")
            desktop.wait_for("the log folder to open", opened.exists)
            leaks = [line for line in opened.read_text().splitlines() if str(BUNDLE) in line]
            expect(not leaks, f"the file manager to get none of the bundle's paths: {leaks}")
    errors = [line for line in log_of(app).splitlines() if "Traceback" in line]
    expect(not errors, f"no error in the log: {errors}")


def chats_on_wayland(app: InstalledApp) -> None:
    """Weston shows on a virtual X11 screen, which the app itself is not told of."""
    model = small_model(app)
    sockets = app.root.outside("/run/wayland")
    sockets.mkdir(mode=0o755, exist_ok=True)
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
                app.photograph(screen, "wayland")


def answers_without_avx(app: InstalledApp) -> None:
    qemu = app.path_to(Path(shutil.which("qemu-x86_64-static") or ""))
    command = (qemu, "-cpu", "Nehalem", BUNDLE / "inglenook")
    app = InstalledApp(app.root, *command, shots=app.shots).with_new_data("old-cpu")
    # A program that is started from within qemu-user runs on the real CPU. So the launcher is
    # told that it has restarted itself already, and the model is kept out of a helper process.
    (app.data / "settings.json").write_text('{"helper_process": false}')
    env = {
        "_PYI_ARCHIVE_FILE": str(BUNDLE / "inglenook"),
        "_PYI_PARENT_PROCESS_LEVEL": "-1",
        "LD_LIBRARY_PATH": str(BUNDLE / "_internal"),
    }
    variant = app.json("doctor", **env)["cpu_variant"]
    expect(variant == "sse42", f"the sse42 variant, not {variant}")
    app.answers(small_model(app), **env)


def offloads_to_vulkan(app: InstalledApp) -> None:
    app.root.apt("install", "libvulkan1", "mesa-vulkan-drivers")
    # ggml passes over a software device unless it is named.
    env = {"GGML_VK_VISIBLE_DEVICES": "0"}
    devices = [device["description"] for device in app.json("doctor", **env)["devices"]]
    expect(any("llvmpipe" in device for device in devices), f"llvmpipe among {devices}")
    app.answers(small_model(app), "--gpu-layers=8", **env)
    offloaded = re.findall(r"offloaded (\d+)/(\d+) layers", log_of(app))
    expect(offloaded and offloaded[-1][0] == "8", f"8 layers on the device, not {offloaded}")
    expect("Vulkan0 model buffer size" in log_of(app), "weights in the device's memory")
    print(f"    {devices[-1]}: 8 of {offloaded[-1][1]} layers")


def leaves_the_chats_to_the_archive(app: InstalledApp) -> None:
    """Removing the .deb keeps the chats, and the portable archive finds them."""
    root, model = app.root, small_model(app)
    app.run("chat", "--model", model, typed="Is a wyvern a bird? Say yes or no.\n")
    root.apt("purge", "inglenook")
    expect(not root.outside(BUNDLE).exists(), "the program to be gone")
    run("tar", "-xf", installer("*.tar.xz"), "-C", root.outside(HOME))
    portable = InstalledApp(root, HOME / "inglenook/inglenook", shots=app.shots)
    expect(portable.json("chats", "search", "wyvern"), "the chat to be kept")
    portable.answers(model)


def log_of(app: InstalledApp) -> str:
    logs = sorted(app.root.outside(HOME / ".local/state/inglenook/log").glob("*.log"))
    expect(logs, "a log")
    return "".join(path.read_text("utf-8") for path in logs)


STEPS = (
    explains_the_missing_vulkan_loader,
    stops_a_reply_and_finds_it_again,
    chats_on_wayland,
    answers_without_avx,
    offloads_to_vulkan,
    leaves_the_chats_to_the_archive,
)
