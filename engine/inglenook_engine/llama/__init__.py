"""The only importer of llama_cpp."""

import os

# An OpenMP thread that waits for another spins for milliseconds by default, even when the other is
# waiting for its core. These bound that, for GNU's runtime and LLVM's, which read them on loading.
# Both are about a millisecond: with less, threads sleep within a step even on a quiet computer.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "30000")
    os.environ.setdefault("KMP_BLOCKTIME", "1")
