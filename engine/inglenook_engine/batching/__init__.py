"""Which tokens are decoded next, and which are kept. Plain Python, with no native calls."""
