"""The formulas of a digital assay, such as droplet PCR, on numbers alone.

A droplet's signal is its brightness above the background. `lighting` evens the signals out,
`levels` divides them into negative and positive, `poisson` gives the concentration, and `kinetics`
describes how a signal rises.
"""
