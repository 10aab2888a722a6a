"""The droplets of a movie, with the networks run only where something has changed.

`scheduler` takes a batch of frames through these steps:

1. `change` compares each frame with the background, and marks the cells that differ.
2. `following` carries the known droplets forward, by the template matching of `templates`.
   The changed cells that those droplets account for are cleared.
3. `windows` covers the remaining cells with a few rectangles, which the networks search.

`streams` feeds the scheduler one picture at a time, from a live camera. Nothing here gives a
droplet an identity: that is the job of `tracking`.
"""
