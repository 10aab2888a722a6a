"""A result holds what was found, the settings and the edits. Its tables derive from those.

The modules here serve every result. `pictures` and `fields` hold what is particular to 2-D and 3-D.
"""
