"""A result is what was found, with settings and edits. Pure functions derive the rest."""
