"""From pictures to sub-pixel outlines.

Start at `methods`, which lists the three ways to get outlines: the networks, a `threshold`, and a
label image (`labels`). Each gives a `Segmentation` (`outcome`) per picture. Before that, `colour`
makes the picture grey, `pyramid` holds it at several scales, and `batch` holds consecutive frames.

The network method has four subpackages:

- `networks` defines the two networks and runs them.
- `stills` turns their candidates into the final outlines of one picture.
- `movies` does the same for consecutive frames, with far fewer calls to the networks.
- `teaching` trains and fine-tunes the networks.
"""
