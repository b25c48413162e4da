"""Importing chats in the window."""
