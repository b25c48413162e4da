"""Images in the window: their thumbnails, the viewer, and the notice that a model cannot see."""
