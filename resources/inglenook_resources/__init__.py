"""The icon, the themes and the model catalogue."""
