"""The parts of a rendered scene: where drops lie, how they appear, and what else is in view."""
