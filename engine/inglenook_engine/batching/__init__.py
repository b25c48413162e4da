"""Scheduling, the prompt cache and drafting. Plain Python, with no native calls."""
