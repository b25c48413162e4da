"""Talks to MCP servers. The SDK runs in a helper process, one for each server.

So its slow import and whatever a server sends never hold up the window, and when the app is
killed, a process is left that can end the server.
"""
