"""A helper process whose model has layers on RPC servers. llama.cpp aborts if it loses one."""

import re
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from inglenook_engine.errors import CrashError, Failure, InglenookError, UnavailableError
from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.options import DiskCache
from inglenook_engine.protocol import Exited, Post, Report
from inglenook_engine.transports.process import HelperProcess

_ADDRESS = re.compile(r"([a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*):([0-9]{1,5})")


def rpc_address(text: str) -> str:
    """Normalise to host:port, the only form that llama.cpp reads. IPv6 is not supported."""
    found = _ADDRESS.fullmatch(text.strip().lower())
    if not found or not 0 < int(found[2]) < 2**16:
        raise InglenookError("Write the RPC server as host:port, such as 192.168.1.20:50052.")
    return f"{found[1]}:{int(found[2])}"


def answers(address: str) -> bool:
    """Whether something there accepts a connection and stays silent, as an RPC server does."""
    host, _, port = address.rpartition(":")
    try:
        connection = socket.create_connection((host, int(port)), timeout=3)
    except (OSError, ValueError, OverflowError):
        return False
    with connection:
        # A tunnel whose far end is dead accepts, and then hangs up.
        connection.settimeout(0.4)
        try:
            connection.recv(1)
        except OSError as error:
            return isinstance(error, TimeoutError)
    return False


class RpcHelperProcess(HelperProcess):
    """After a crash, probes each RPC server, since llama.cpp does not say which one it lost."""

    def __init__(self, loader: LlamaLoader, disk_cache: DiskCache | None = None) -> None:
        super().__init__(loader, disk_cache)
        self._servers = loader.options.rpc_servers

    def start(self, post: Post) -> None:
        super().start(lambda reports: post([*map(self._with_cause, reports)]))

    def _with_cause(self, report: Report) -> Report:
        failure = report.failure if isinstance(report, Exited) else None
        if failure and failure.kind == CrashError.__name__:
            message = _explain_crash(self._servers, failure.message)
            if message:
                return Exited(Failure(UnavailableError.__name__, message, failure.traceback))
        return report


def _explain_crash(servers: Sequence[str], crash: str) -> str | None:
    with ThreadPoolExecutor() as pool:
        lost = [s for s, up in zip(servers, pool.map(answers, servers), strict=True) if not up]
    if lost:
        return (
            f"The RPC server {' and '.join(lost)} has stopped answering. "
            "Start it again, or remove it in Settings."
        )
    if "RPC" in crash:
        return (
            f"The link to the RPC server {' or '.join(servers)} broke. Check the network, and "
            "that it runs the same version of llama.cpp, then try again."
        )
    return None
