"""The first lines of the frozen program."""

import os
import sys


def restore_environment() -> None:
    """Keep the bundle's libraries from the programs that we start: a browser, a file manager."""
    # This process is not affected: its loader has read the path already, and Qt has a qt.conf.
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)
        if (original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None)) is not None:
            os.environ["LD_LIBRARY_PATH"] = original
    os.environ.pop("QT_PLUGIN_PATH", None)
    os.environ.pop("QML2_IMPORT_PATH", None)
    # Without PyInstaller's marks, the helper process sets its own library path.
    for name in [name for name in os.environ if name.startswith("_PYI_")]:
        del os.environ[name]
    # llama_cpp obeys the first two, and on Windows fails to import if one of the others is stale.
    for name in ("LLAMA_CPP_LIB_PATH", "MTMD_CPP_LIB", "CUDA_PATH", "HIP_PATH"):
        os.environ.pop(name, None)


def supply_streams() -> None:
    """A windowed program on Windows has none."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115


if __name__ == "__main__":
    restore_environment()
    supply_streams()
    if sys.argv[1:] == ["--engine-helper"]:
        from inglenook_engine.helper import child

        child.main()
    else:
        import multiprocessing

        multiprocessing.freeze_support()

        from inglenook.cli.main import main

        main()
