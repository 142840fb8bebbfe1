"""Demultiplexing, disparity and refocusing."""
