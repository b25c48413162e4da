"""Kills a helper process that no longer acknowledges what it is sent, so nothing waits for ever."""

import threading
from collections.abc import Callable


class Watchdog:
    """Counts the messages that await an acknowledgement. Any thread may call it.

    Its timer runs only while one does, so an idle helper costs no wake-ups.
    """

    def __init__(self, kill: Callable[[], object]) -> None:
        self.fired = False
        self._kill = kill
        self._lock = threading.Lock()
        self._awaited = 0
        self._seconds: float | None = None
        self._timer: threading.Timer | None = None

    def allow(self, seconds: float | None) -> None:
        """From now on, allow this long for the next acknowledgement. None allows any time."""
        with self._lock:
            self._seconds = seconds
            self._restart()

    def sent(self) -> None:
        with self._lock:
            self._awaited += 1
            if self._awaited == 1:
                self._restart()

    def acknowledged(self) -> None:
        with self._lock:
            self._awaited -= 1
            self._restart()

    def _restart(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._awaited and self._seconds is not None:
            self._timer = threading.Timer(self._seconds, self._fire)
            self._timer.daemon = True
            self._timer.start()

    def _fire(self) -> None:
        self.fired = True
        self._kill()
