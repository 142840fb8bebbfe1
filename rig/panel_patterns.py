"""Whole-panel pictures for setting up: test patterns, and the user's own drawings."""

from pathlib import Path

import numpy as np

from drivers.lcd.interface import CLEAR, OPAQUE, Bitmap
from rig.errors import RigError
from rig.files.masks import read_mask_picture

# Each cell is 6 pixels, so that a pattern fits the 30 x 30 pixels that the lens sees evenly.
_CELL_PX = 6
_CELLS = {
    "f": [[3, 3, 3, 3], [3, 0, 0, 0], [3, 3, 3, 0], [3, 0, 0, 0], [3, 0, 0, 0]],
    "greys": [[0, 1, 2, 3]] * 5,
}
_PLAIN = {"opaque": OPAQUE, "clear": CLEAR}
PATTERN_NAMES = (*_CELLS, *_PLAIN)


def panel_pattern(name_or_picture: str, shape: tuple[int, int]) -> Bitmap:
    """Return a named pattern, or a picture file with one pixel for each of the panel's, centred."""
    name = name_or_picture.lower()
    if name in _PLAIN:
        return np.full(shape, _PLAIN[name], np.uint8)
    if name in _CELLS:
        levels = np.kron(_CELLS[name], np.ones((_CELL_PX, _CELL_PX)))
    elif Path(name_or_picture).is_file():
        levels = np.rint(CLEAR * read_mask_picture(Path(name_or_picture)))
    else:
        raise RigError(f"{name_or_picture} is neither a picture file nor one of: {', '.join(PATTERN_NAMES)}.")
    height, width = levels.shape
    if height > shape[0] or width > shape[1]:
        raise RigError(
            f"{name_or_picture} is {width} x {height} pixels; the panel has only {shape[1]} x {shape[0]}."
        )
    bitmap = np.full(shape, OPAQUE, np.uint8)
    top, left = (shape[0] - height) // 2, (shape[1] - width) // 2
    bitmap[top : top + height, left : left + width] = levels
    return bitmap
