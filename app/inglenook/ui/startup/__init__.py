"""From launch to the first window, and shutting down."""
