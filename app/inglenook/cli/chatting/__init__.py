"""The parts of `inglenook chat`: its keyboard, its screen, its commands and their loop."""
