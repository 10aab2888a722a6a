"""Measures of single droplets and of populations."""
