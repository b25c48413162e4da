"""Reads DOCX files. python-docx would leave out most of what is not a plain paragraph."""
