"""Model files: reading their headers, sizing them and converting them."""
