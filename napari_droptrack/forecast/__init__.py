"""Forecast the rest of a series from its first steps, with calibrated prediction intervals.

A case is one run of a simulation. Its features are the series that are forecast: the shares of its
drops in each size bin, and other quantities such as the drop count. Its conditions are fixed inputs
such as a stirring speed. "The paper" is the mixer paper that docs/methods.md cites.
"""
