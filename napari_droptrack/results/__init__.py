"""A result is what was found, with settings and edits. Pure functions derive the rest.

The modules here serve every result. `pictures` and `fields` hold what is particular to each kind.
"""
