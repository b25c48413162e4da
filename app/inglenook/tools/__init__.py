"""Tools that a model can call: MCP servers, the Python sandbox, and the user's permissions."""
