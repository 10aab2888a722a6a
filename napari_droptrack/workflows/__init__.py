"""Whole jobs: reading, algorithms and writing joined up."""
