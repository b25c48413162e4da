"""An OpenAI-compatible HTTP server over the loaded models."""
