"""Allows one window per data folder. A second launch forwards its request to the first."""

import time
import uuid
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct
from PySide6.QtCore import QObject, Signal
from PySide6.QtNetwork import QLocalServer, QLocalSocket

from inglenook_engine.errors import InglenookError

PATIENCE_SECONDS = 20


class LaunchRequest(Struct, frozen=True):
    model: str | None = None

    def portable(self) -> "LaunchRequest":
        """Make a model's path absolute, since the open window may have another working folder."""
        with suppress(OSError):
            if self.model and Path(self.model).is_file():
                return LaunchRequest(str(Path(self.model).absolute()))
        return self


class SingleInstance(QObject):
    launched = Signal(LaunchRequest)

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._lock = FileLock(folder / "window.lock", blocking=False)
        # The socket's name is random and kept in the private folder, so that no other user of the
        # computer can take it first.
        self._address = folder / "window.address"
        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._accept)

    def claim(self, launch: LaunchRequest) -> bool:
        """Take the lock and return True, or send `launch` to the open window and return False."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        # Retry, because the process that holds the lock may still be starting, or be closing.
        while time.monotonic() < deadline:
            try:
                self._lock.acquire()
            except Timeout:
                if self._hand_over(launch):
                    return False
                time.sleep(0.05)
            except OSError:
                return True  # The folder is read-only, so two windows can do each other no harm.
            else:
                self._listen()
                return True
        raise InglenookError("Inglenook is already open but does not answer. Close it first.")

    def stop_answering(self) -> None:
        self._server.close()

    def release(self) -> None:
        self._server.close()
        self._lock.release()

    def _name(self) -> str:
        with suppress(FileNotFoundError):
            return self._address.read_text("ascii", "replace")
        return ""

    def _listen(self) -> None:
        if (left_by_a_crash := self._name()).isalnum():
            QLocalServer.removeServer(left_by_a_crash)
        name = f"inglenook{uuid.uuid4().hex[:16]}"
        self._server.listen(name)
        # On a full disk the window still opens, though a second launch cannot raise it.
        with suppress(OSError):
            self._address.write_text(name)

    def _hand_over(self, launch: LaunchRequest) -> bool:
        socket = QLocalSocket()
        socket.connectToServer(self._name())
        if not socket.waitForConnected(1000):
            return False
        socket.write(msgspec.json.encode(launch.portable()) + b"\n")
        socket.waitForBytesWritten(1000)
        socket.disconnectFromServer()
        return True

    def _accept(self) -> None:
        while self._server.hasPendingConnections():
            socket = self._server.nextPendingConnection()
            socket.readyRead.connect(self._read)
            socket.disconnected.connect(socket.deleteLater)

    def _read(self) -> None:
        socket = self.sender()
        if isinstance(socket, QLocalSocket) and socket.canReadLine():
            self.launched.emit(msgspec.json.decode(socket.readLine().data(), type=LaunchRequest))
