"""Set up this checkout, then open the app, or `test`, `check` or `package` it."""

import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 (this file is read by whichever Python the user has)
    sys.exit("Inglenook needs Python 3.11 or later. Run this file with a newer Python.")

sys.path.insert(0, str(Path(__file__).resolve().parent / "packaging"))

from inglenook_build.commands import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
