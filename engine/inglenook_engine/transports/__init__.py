"""Where a connector's worker runs."""
