"""Speculative decoding: who guesses the next tokens, and how many are worth verifying."""
