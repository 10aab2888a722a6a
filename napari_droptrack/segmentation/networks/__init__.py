"""The finder and the tracer, and how they are run on a picture."""
