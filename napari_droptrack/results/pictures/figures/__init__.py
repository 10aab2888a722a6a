"""The numbers that are reported for pictures, and their place in the summary."""
