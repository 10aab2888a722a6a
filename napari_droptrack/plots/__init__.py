"""Functions that draw on a given matplotlib Axes, and return the numbers that they drew."""
