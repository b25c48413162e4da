"""What run.py does: set up a checkout, and turn it into an installer."""
