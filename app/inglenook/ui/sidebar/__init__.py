"""The sidebar: chats, search and where the model runs."""
