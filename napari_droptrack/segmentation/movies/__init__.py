"""The shortcut: a movie's droplets, with the networks run only on what they have not seen before.

Its entry is `shortcut.Shortcut`, which takes a run of consecutive frames through these steps:

1. `library` keeps the networks' earlier outlines, and finds where they fit by their `templates`.
2. `fitting` measures each of those on its own frame, which makes it one of the `sightings`.
3. `change` marks the cells that differ from the background. `explaining` clears those that the
   sightings account for, and `searched` knows those in which the networks have found nothing.
4. `windows` covers the remaining cells with a few rectangles, which the networks search.
5. `checks` compares some frames with a full search, and asks for more of those if they disagree.

`reporting` makes the final outlines. `repeats` tells the frames that need only be measured again,
and `streams` feeds the shortcut from a live camera.
Nothing here gives a droplet an identity: `tracking` does that.
"""
