"""Baek's method: deconvolve at every depth, classify the errors, and smooth by graph cuts."""
