"""Hugging Face: browsing repositories, choosing a file, and downloading it."""
