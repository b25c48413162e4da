"""A code block's header, its preview as a picture, and saving it as a file."""
