"""Recognise a drop on a needle or a surface, and end its outline there.

Such a drop and its rig cast one silhouette. `silhouette` traces its edges, and `arcs` cuts those at
their corners. `recognising` asks `needles` and `surfaces` what lies beyond the ends of each bulging
arc, `closing` makes the outline, and `plausibility` checks it. In a movie, `following` measures
most frames from the one before. The entries are `stage`, and then `merging`.
"""
