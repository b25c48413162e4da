"""What leads a newcomer to a model, and to the chats that they have elsewhere."""
