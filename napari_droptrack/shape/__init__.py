"""Shape descriptors, and the autoencoders that reduce them to a code of two numbers."""
