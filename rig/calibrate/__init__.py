"""Measuring the rig."""
