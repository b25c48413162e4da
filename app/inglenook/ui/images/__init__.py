"""Images in the window: pasting them, their thumbnails, and the viewer."""
