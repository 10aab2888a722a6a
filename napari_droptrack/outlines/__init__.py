"""Closed outlines as arrays of (y, x) points: geometry, calibration and storage."""
