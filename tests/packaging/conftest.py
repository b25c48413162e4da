import pytest


@pytest.fixture(autouse=True)
def build_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INGLENOOK_BUILD_CACHE", str(tmp_path / "cache"))
    for name in ("CMAKE_ARGS", "VULKAN_SDK", "CXX"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "cache"


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Makes shell scripts, which are then the only programs on PATH."""
    folder = tmp_path / "tools" / "bin"
    folder.mkdir(parents=True)
    monkeypatch.setenv("PATH", str(folder))

    def add(name, script=""):
        path = folder / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    return add
