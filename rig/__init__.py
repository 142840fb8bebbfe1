"""Light fields and depth from an LCD programmable-aperture camera."""
