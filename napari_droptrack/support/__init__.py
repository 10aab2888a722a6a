"""Utilities that every package uses: errors, options, progress, units, devices and workers."""
