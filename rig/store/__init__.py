"""Sessions and calibrations on disk."""
