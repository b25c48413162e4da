"""Moving chats in and out of the app."""
