import os
import sys

import pytest

import entry


@pytest.mark.skipif(sys.platform != "linux", reason="a rule for Linux")
@pytest.mark.parametrize("own", [{}, {"LD_LIBRARY_PATH": "/opt/mine"}])
def test_programs_that_the_bundle_starts_get_the_users_own_environment(monkeypatch, own):
    launched = {
        "HOME": "/home/zoe",
        "LD_LIBRARY_PATH": "/bundle:/opt/mine",
        "QT_PLUGIN_PATH": "/bundle/plugins",
        "_PYI_ARCHIVE_FILE": "/bundle/inglenook",
        "CUDA_PATH": "/no/longer/there",
        **{f"{name}_ORIG": value for name, value in own.items()},
    }
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", launched)
        entry.restore_environment()
    assert launched == {"HOME": "/home/zoe", **own}


def test_a_windowed_program_can_print(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", None)
        entry.supply_streams()
        with sys.stderr as supplied:
            assert supplied.write("炉") == 1
