"""`inglenook serve`: the HTTP server, with no window and no chat history."""

import asyncio
import signal
import sys
from contextlib import suppress

import click

from inglenook.cli.terminal import echo
from inglenook.folders import Folders
from inglenook.models.engine_host import EngineHost
from inglenook.models.library import Library
from inglenook.models.loaded import LoadedModels
from inglenook.models.notes import NoteTeller
from inglenook.server.core.served_models import ServedModels
from inglenook.server.in_app import serving_at
from inglenook.server.listening import listening
from inglenook.settings import ServerSettings, SettingsFile

_USUAL = ServerSettings()


@click.command()
@click.option("--model", metavar="MODEL", help="Load this one now, and list it first.")
@click.option("--fallback-model", metavar="MODEL", help="It answers to names that no model has.")
@click.option("--host", default=_USUAL.host, show_default=True, help="Any other needs a key.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=_USUAL.port,
    show_default=True,
    help="0 takes any that is free.",
)
@click.option("--context", type=click.IntRange(16, 2**24), help="Tokens of prompt and reply.")
@click.option("--api-key", metavar="KEY", envvar="INGLENOOK_API_KEY", show_envvar=True)
@click.option("--allow-host", metavar="NAME", multiple=True, help="Another name for this server.")
@click.option("--allow-origin", metavar="URL", multiple=True, help="A web page that may use it.")
def serve(
    model: str | None,
    fallback_model: str | None,
    host: str,
    port: int,
    context: int | None,
    api_key: str | None,
    allow_host: tuple[str, ...],
    allow_origin: tuple[str, ...],
) -> None:
    """Serve the library's models to other programs."""
    where = ServerSettings(
        host=host, port=port, hosts=allow_host, origins=allow_origin, fallback_model=fallback_model
    )
    asyncio.run(_until_signalled(model, context, where, (api_key or "").strip()))


async def _until_signalled(
    name: str | None, context: int | None, where: ServerSettings, key: str
) -> None:
    loop = asyncio.get_running_loop()
    # The server is awaited below. It is a task only so that a signal can cancel it.
    serving = asyncio.ensure_future(_serve(name, context, where, key))

    def stop(*_: object) -> None:
        # The first signal lets the engine save its prompt cache. A second ends the program.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(serving.cancel)

    for number in (signal.SIGINT, signal.SIGTERM):
        if sys.platform == "win32":
            signal.signal(number, stop)
        else:
            loop.add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await serving


async def _serve(name: str | None, context: int | None, where: ServerSettings, key: str) -> None:
    folders = Folders.create()
    settings = SettingsFile(folders.settings_file)
    library = Library(folders, settings)
    if context:
        library.models.listen(lambda _: _set_context(settings, library, context))
    first = (await library.find(name)).name if name else None
    fallback = (await library.find(where.fallback_model)).name if where.fallback_model else None
    models = LoadedModels(folders, settings, library, EngineHost())
    teller = NoteTeller(lambda model, note: echo(f"{model}: {note}", err=True), drafting=True)
    models.status.listen(teller)
    served = ServedModels(settings, library, models, first, lambda: fallback)
    try:
        async with listening(served, where, key) as address:
            if first:
                echo(f"Loading {first}", err=True)
                async with models.use(first):
                    pass
            serving = serving_at(address, bool(key))
            echo(f"Serving at {serving.address}")
            if serving.network_address:
                echo(f"For other computers: {serving.network_address}", err=True)
            await asyncio.Event().wait()
    finally:
        await models.close()


def _set_context(settings: SettingsFile, library: Library, context: int) -> None:
    """Override every model's context length for this run, without saving the settings."""
    for model in library.models.value:
        settings.change(models=settings.value.models_with_load(model.name, context=context))
