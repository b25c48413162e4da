"""Removes two costs that each of the hundreds of modules imported at launch would pay."""

import builtins
import gc

import PySide6  # noqa: F401  (Importing it installs the hook that is removed below.)


def speed_up_imports() -> None:
    # PySide wraps `__import__`, and reads the source of every module that is imported afterwards,
    # to support `from __feature__ import ...`, which this app does not use.
    builtins.__import__ = vars(builtins)["__orig_import__"]
    # Imports leave next to no garbage. `collecting_between_events` takes over once the app runs.
    gc.disable()
