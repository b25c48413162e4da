"""A llama.cpp RPC server on loopback, which offers this CPU as if it were a GPU."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager


@contextmanager
def rpc_server():
    """Start a server, and yield its address and its process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"127.0.0.1:{port}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, __file__, address], **quiet) as process:
        try:
            while True:
                assert process.poll() is None, "the RPC server did not start"
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.02)
            yield address, process
        finally:
            process.kill()


if __name__ == "__main__":
    from ctypes import c_char_p, c_size_t, c_void_p

    from inglenook_engine.llama.devices import find_devices, rpc

    cpu = (c_void_p * 1)(next(iter(find_devices().values())))
    serve = rpc("start_server", None, c_char_p, c_char_p, c_size_t, c_size_t, c_void_p)
    serve(sys.argv[1].encode(), None, 1, 1, cpu)
