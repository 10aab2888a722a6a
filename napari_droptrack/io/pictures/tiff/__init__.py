"""TIFF pictures and stacks, with ImageJ or OME calibration."""
