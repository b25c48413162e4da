"""What every protocol shares: reading a body, running the model, streaming, and errors."""
