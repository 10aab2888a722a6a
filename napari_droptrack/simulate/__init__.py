"""Synthetic pictures, shapes and mixers whose truth is known."""
