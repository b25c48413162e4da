"""`inglenook doctor`: versions, devices, folders, and why a GPU is idle."""

import asyncio
import platform
import sqlite3

import click
import msgspec

from inglenook import __version__
from inglenook.cli.terminal import echo, echo_json
from inglenook.folders import Folders
from inglenook.models.engine_host import EngineHost
from inglenook.models.library_index import download_folder
from inglenook.settings import SettingsFile
from inglenook_engine.cores import usable_cores


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one object.")
def doctor(as_json: bool) -> None:
    """Show versions, devices and folders, and why a GPU is idle."""
    folders = Folders.create()
    settings = SettingsFile(folders.settings_file).value
    hardware = asyncio.run(EngineHost().survey(settings))
    build = hardware.build
    assert build
    versions = {
        "inglenook": __version__,
        "llama-cpp-python": build.version,
        "python": platform.python_version(),
        "sqlite": sqlite3.sqlite_version,
        "system": platform.platform(),
    }
    engine = {
        "backends": build.backends,
        "cpu_variant": build.cpu_variant,
        "features": build.features,
        "threads": settings.engine.threads or usable_cores(),
    }
    places = {**msgspec.structs.asdict(folders), "models": download_folder(folders, settings)}
    if as_json:
        report = {
            "versions": versions,
            **engine,
            "devices": hardware.devices,
            "idle_gpu": hardware.idle_gpu,
            "folders": places,
        }
        echo_json(msgspec.json.encode(report, enc_hook=str))
        return
    devices = {
        device.name: f"{device.description}, {device.free / 1e9:.1f} of "
        f"{device.total / 1e9:.1f} GB free"
        for device in hardware.devices
    }
    engine["backends"] = ", ".join(build.backends)
    sections = {"Versions": versions, "Engine": engine, "Devices": devices, "Folders": places}
    for title, rows in sections.items():
        click.secho(title, bold=True)
        for name, value in dict(rows).items():  # type: ignore[call-overload]
            echo(f"  {name.replace('_', ' '):<18}{value}")
    if hardware.idle_gpu or not hardware.devices[1:]:
        echo(f"\n{hardware.idle_gpu or 'No GPU was found, so models run on the CPU.'}")
