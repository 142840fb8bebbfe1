"""The simulated rig: scene, optics, panel, sensor and faults."""
