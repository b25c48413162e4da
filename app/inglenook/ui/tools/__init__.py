"""The Tools page: MCP servers, their tools, and the permissions that the user gave them."""
