"""Projects in the window: their page, and the commands on them."""
