"""Scheduling and the prompt cache. Plain Python, with no native calls."""
