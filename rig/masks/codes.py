"""The default depth codes: what `rig masks design-codes SCHEME --nominal --focus-m 2` found."""

import numpy as np

from rig.masks.grid import Grid
from rig.masks.maskset import MaskSet

CODE_GRID = Grid.fitted(6, 6)
"""Cells much under 5 LCD pixels wide are lost in their own diffraction."""

_SINGLE = """
.#####
#...##
#..#.#
#.#..#
##...#
#####.
"""
_PAIR = """
....##  ######
##...#  ##..##
##....  .....#
##....  .....#
#####.  ....##
#####.  ....##
"""


def single_code() -> MaskSet:
    """One exposure, for a scene that lies on one side of focus."""
    return _drawn(_SINGLE)


def code_pair() -> MaskSet:
    """Two exposures that also tell nearer than focus from farther. The default for a depth capture."""
    return _drawn(_PAIR)


def _drawn(drawing: str) -> MaskSet:
    """Read masks drawn side by side, with `#` for a clear cell."""
    masks = zip(*(line.split() for line in drawing.strip().splitlines()), strict=True)
    return MaskSet(CODE_GRID, np.array([[cell == "#" for cell in "".join(rows)] for rows in masks], float))
