"""Recognise a drop on a needle or a surface, and end its outline there.

Such a drop and its rig cast one silhouette. `silhouette` traces its edges, `arcs` cuts those at
their corners, and `rig` reads what lies beyond the ends of the drop's own arc. `stage` is the entry.
"""
