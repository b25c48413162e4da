"""Runs garbage collection on the GUI thread only, as Qt objects must be destroyed there."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QAbstractEventDispatcher


def collect_what_is_due() -> None:
    counts, thresholds = gc.get_count(), gc.get_threshold()
    if counts[0] > thresholds[0]:
        gc.collect(max(age for age in range(3) if counts[age] > thresholds[age]))


@contextmanager
def collecting_between_events() -> Iterator[None]:
    """Collect garbage just before the event loop sleeps. A timer would wake an idle app."""
    about_to_sleep = QAbstractEventDispatcher.instance().aboutToBlock
    gc.disable()
    about_to_sleep.connect(collect_what_is_due)
    try:
        yield
    finally:
        about_to_sleep.disconnect(collect_what_is_due)
        gc.enable()
