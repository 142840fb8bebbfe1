"""Shared operators and solvers, denoising and blind deconvolution."""
