from importlib.metadata import version

VERSION = version("aperture-rig")
