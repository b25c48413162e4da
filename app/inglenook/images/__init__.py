"""Images: recognising them, decoding them safely, and scaling them for a model."""
