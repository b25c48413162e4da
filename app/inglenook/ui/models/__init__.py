"""The Models page: the models on this computer, and downloading others."""
