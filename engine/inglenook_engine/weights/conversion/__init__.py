"""The parts of the converter. Each architecture is a module with a `recipe` function."""
