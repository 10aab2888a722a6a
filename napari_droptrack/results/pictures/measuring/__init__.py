"""What is measured of pictures beyond their outlines: columns, contents, assays, drift, faults."""
