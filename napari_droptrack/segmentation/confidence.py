"""Thresholds on the networks' confidence in an outline, which runs from 0 to 1."""

MIN_CONFIDENCE = 0.5  # less confident outlines are discarded for good
DEFAULT_MIN_CONFIDENCE = 0.6  # the default of the user's `min_confidence` filter
