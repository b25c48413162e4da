"""The messages of one chat, drawn."""
