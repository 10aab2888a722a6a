"""Synthetic samples, made by scripts/make_samples.py."""
