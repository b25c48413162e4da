"""Run a language model off the event loop and stream its replies."""
