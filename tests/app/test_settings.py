import json

import pytest

from inglenook import settings as module
from inglenook.faults import receiving_faults
from inglenook.settings import ModelSettings, Remote, Settings, SettingsFile
from inglenook_engine.errors import InglenookError
from tests.support.full_disk import full_disk, needs_file_limit
from tests.support.waiting import until


@pytest.fixture
def path(tmp_path):
    return tmp_path / "settings.json"


@pytest.fixture
def faults():
    with receiving_faults((reports := []).append):
        yield reports


def test_a_bad_value_costs_only_itself(path, faults):
    stored = {
        "theme": "dark",
        "text_size": "big",
        "remotes": [{"models": []}, {"address": "http://localhost:1"}],
        "models": {"a": {"threads": 0}, "b": {"threads": 2}},
    }
    path.write_text(json.dumps(stored))
    assert SettingsFile(path).value == Settings(
        theme="dark",
        remotes=(Remote(address="http://localhost:1"),),
        models={"a": ModelSettings(), "b": ModelSettings(threads=2)},
    )
    assert "text_size, remotes.0, models.a.threads" in faults[0]


@pytest.mark.parametrize(
    "damaged", [b"", b'{"theme": "da', b"[]", b"\xff\0\xfe", b"[" * 100_000], ids=len
)
async def test_a_damaged_file_gives_the_defaults_and_is_kept_aside(path, faults, damaged):
    path.write_bytes(damaged)
    settings = SettingsFile(path)
    assert (settings.value, str(path) in faults[0]) == (Settings(), True)
    settings.change(text_size=120)
    await settings.keep("text_size")
    assert SettingsFile(path).value.text_size == 120
    assert path.with_suffix(".damaged").read_bytes() == damaged


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_another_editor_is_read(path, faults, encoding):
    path.write_text('{"theme": "dark"}', encoding)
    assert (SettingsFile(path).value.theme, faults) == ("dark", [])


@needs_file_limit
async def test_a_change_on_a_full_disk_is_saved_once_there_is_room(path, monkeypatch):
    monkeypatch.setattr(module, "RETRY_SECONDS", 0.01)
    settings = SettingsFile(path)
    settings.change(theme="dark")
    with full_disk(), pytest.raises(InglenookError, match="settings cannot be saved"):
        await settings.keep("theme")
    assert settings.problem.value
    await until(lambda: settings.problem.value is None)
    assert SettingsFile(path).value.theme == "dark"
