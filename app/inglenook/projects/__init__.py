"""Projects, their files, and where each of a chat’s settings comes from."""
