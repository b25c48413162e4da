"""Images in prompts: their places, their cells and their encoding. No native calls."""
