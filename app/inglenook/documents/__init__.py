"""Attached files: their text, the passages in it, and how a model reads them."""
