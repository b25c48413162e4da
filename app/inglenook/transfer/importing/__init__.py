"""Bringing in chats from other apps, and from our own JSON."""
