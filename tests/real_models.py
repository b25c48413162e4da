"""The real models that the tests use, pulled once and kept in the user's cache."""
