"""The history on disk. Only `store.Store` is asynchronous; the rest work on one connection."""
