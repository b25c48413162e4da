"""The chat panes."""
