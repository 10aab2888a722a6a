"""From the networks' rough traces to the final outlines of one picture.

`pipeline` has the steps in order. It keeps one trace per drop, moves each to the true edge
(`refinement`), lowers the confidence of what only looks like a drop (`false_detections`), and adds
the cores of thin-shelled double emulsions (`cores`). Movies use the same steps for each frame.
`pointing` outlines a single missed droplet where the user clicks.
"""
