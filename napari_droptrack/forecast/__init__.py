"""From the first steps of a series to the rest of it, with intervals that hold."""
