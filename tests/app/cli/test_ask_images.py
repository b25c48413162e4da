"""`ask --file` with an image."""

import pytest
from click.testing import CliRunner

from inglenook.cli.main import inglenook
from inglenook_engine.errors import InglenookError
from tests.support.image_files import opened, plain
from tests.support.model_files import projector_bytes, put, seeing_model_bytes


def test_an_image_goes_to_a_model_that_sees_and_another_names_it(
    machine, home, tmp_path, monkeypatch
):
    monkeypatch.setattr("inglenook.cli.ask.EngineHost", lambda: machine)
    put(home / "models/eye.gguf", seeing_model_bytes())
    put(home / "models/mmproj-eye.gguf", projector_bytes())
    words = ["What?", "--file", str(put(tmp_path / "a.bmp", plain(kind="BMP"))), "--model"]
    with pytest.raises(InglenookError, match=r"a\.bmp is an image, and first cannot.* --model eye"):
        CliRunner().invoke(inglenook, ["ask", *words, "first"], catch_exceptions=False)
    CliRunner().invoke(inglenook, ["ask", *words, "eye"], catch_exceptions=False)
    [image] = machine.scripts["eye"].requests[-1].messages[0].images
    assert opened(image.content).getpixel((0, 0)) == (255, 0, 0)
