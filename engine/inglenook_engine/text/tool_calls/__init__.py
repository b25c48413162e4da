"""Tool calls: how each family of models writes them, and one parser and one grammar for all."""
