"""Helper processes, for work that can crash, cannot be interrupted, or would hold the GIL."""
