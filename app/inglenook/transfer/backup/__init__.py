"""A backup: one zip of chats, projects, images and settings, and how it is merged back."""
