"""The two networks, and how they are run on pictures.

`architecture` defines both. The finder proposes an ellipse for each drop: `finding` runs it over
windows of a pyramid, and `finder_grid` translates its output. The tracer outlines and scores one
proposal: `crops` cuts its input, and `tracing` runs it. `searching` runs one after the other.
`model_choice` decides whether a picture gets the shipped networks or fine-tuned ones.

Ellipses are rows of (y, x, log radius, e1, e2), as `outlines.ellipses` explains. Several pictures
of one size can share the calls, and a `batch_index` says which of them a row belongs to.
"""
