"""Complete jobs, which read the input, run the algorithms and write the output."""
