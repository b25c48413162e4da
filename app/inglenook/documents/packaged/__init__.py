"""Readers for workbooks, slides, OpenDocument text and e-books, most of which are zips of XML."""
