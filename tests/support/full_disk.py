"""A full disk without root: a process that may not make any file longer."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

needs_file_limit = pytest.mark.skipif(sys.platform == "win32", reason="it needs RLIMIT_FSIZE")


def _limit_files(size):
    import resource

    before, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, most))
    return before


@contextmanager
def full_disk():
    """In the block, every write to a file fails. So would printing, since pytest captures it."""
    before = _limit_files(0)
    try:
        yield
    finally:
        _limit_files(before)


def inglenook(*arguments, longest_file=None):
    """Run a command that can write no file of more than `longest_file` bytes."""
    limit = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({longest_file},) * 2); "
    code = limit * (longest_file is not None) + "from inglenook.cli.main import main; main()"
    command = [sys.executable, "-B", "-c", code, *map(str, arguments)]
    return subprocess.run(command, input="", capture_output=True, encoding="utf-8", check=False)
