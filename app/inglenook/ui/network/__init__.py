"""The sections of Settings that reach other programs and other computers."""
