"""The one place that turns a branch of a chat into a request to a model."""
