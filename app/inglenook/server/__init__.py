"""An HTTP server over the loaded models: one folder for each protocol, over `core`."""
