import pytest

from inglenook.folders import Folders
from inglenook.models.hub.downloads import Downloads
from inglenook.models.library import Library
from inglenook.settings import SettingsFile


@pytest.fixture
async def launch():
    """Gives the library and the downloads of a fresh start of the app, on the same folders."""
    started = []

    def launch():
        folders = Folders.create()
        settings = SettingsFile(folders.data / "settings.json")
        library = Library(folders, settings)
        started.append(Downloads(folders, settings, library))
        return library, started[-1]

    yield launch
    for downloads in started:
        await downloads.close()


@pytest.fixture
def library(launch):
    return launch()[0]


@pytest.fixture
def user(tmp_path, monkeypatch):
    """An empty home folder, in which other apps' models are looked for."""
    home = tmp_path / "Zoë Smith"
    home.mkdir()
    monkeypatch.delenv("INGLENOOK_OTHER_APPS")
    for moved in ("LMSTUDIO_HOME", "HF_HOME", "HF_HUB_CACHE", "LLAMA_CACHE"):
        monkeypatch.delenv(moved, raising=False)
    for kind in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.delenv(f"XDG_{kind}_HOME", raising=False)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    monkeypatch.setenv("OLLAMA_MODELS", str(home / "ollama elsewhere"))
    return home
