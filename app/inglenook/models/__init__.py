"""The model library, downloads, and which models are loaded."""
