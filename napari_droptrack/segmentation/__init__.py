"""From pictures to sub-pixel outlines."""
