"""Forecast the rest of a series from its first steps, with calibrated prediction intervals."""
