"""Cases, and the features that models take from them."""
