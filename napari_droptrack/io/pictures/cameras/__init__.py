"""Readers of the native formats of high-speed cameras."""
