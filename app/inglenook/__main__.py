"""Lets `python -m inglenook` stand for the command."""

from inglenook.cli.main import main

main()
