"""A module for each format, with its `NAME`, `recognises(chat)` and `read(chat)`."""
