"""Recognise a drop on a needle or a surface, and end its outline there. `stage` is the entry.

Such a drop and its rig cast one silhouette. `silhouette` traces its edges, and `arcs` cuts those at
their corners. `recognising` asks `needles` and `surfaces` what lies beyond the ends of each bulging
arc, and `closing` makes the outline. In a movie, `following` spares most frames all but the last.
"""
