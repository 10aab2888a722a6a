"""Give outlines the details that the tracer's coarse map cannot hold, at full resolution.

    walls      keeps a slug's sides off the lines of its channel's walls
    detours    follows the edge into tails, necks and corners
    isophotes  finds where an outline has no edge under it, and follows the picture's own

`stage.with_details` is the one entry, for stills and movies alike.
"""
