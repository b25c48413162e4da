"""The window's shell, its pages and its commands."""
