"""Software stand-ins for the hardware, placed underneath the real drivers."""
