"""Coded-aperture depth and the all-in-focus image."""
