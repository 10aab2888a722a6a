"""Thresholds on the networks' confidence in an outline, which runs from 0 to 1."""

MIN_CANDIDATE_CONFIDENCE = 0.25  # less confident outlines are discarded for good
LIKELY_CONFIDENCE = 0.5  # a less confident outline has no say in what becomes of the others
DEFAULT_MIN_CONFIDENCE = 0.6  # the default of the user's `min_confidence` filter
