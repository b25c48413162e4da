"""A reply's tool calls: their record, asking the user, running them, and the file tools."""
