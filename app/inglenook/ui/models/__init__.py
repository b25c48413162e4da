"""The Models page: what is on this computer, and getting more."""
