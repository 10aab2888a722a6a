"""How sure the networks must be."""

LEAST_CONFIDENCE = 0.5  # anything below is discarded
SHOWN = 0.6  # where the user's filter starts
