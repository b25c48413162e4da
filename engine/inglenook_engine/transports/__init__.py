"""Transports to a worker outside this process: in a helper process, or on a remote server."""
