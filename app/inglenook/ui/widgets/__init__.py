"""Controls that know nothing of chats or models."""
