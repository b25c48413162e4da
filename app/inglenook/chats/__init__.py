"""Chats: the message tree, its store, and writing a reply."""
