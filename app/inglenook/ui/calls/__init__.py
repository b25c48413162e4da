"""Tool calls in a chat: their steps, the approval card, and the choice of tools."""
