"""Tabs and windows that show the results of pictures and of 3-D fields alike."""
