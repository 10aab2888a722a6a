"""From outlines to Fourier descriptors and two-number codes, and back."""
