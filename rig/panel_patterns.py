"""Whole-panel pictures outside a capture: test patterns, drawings, and sets for the board's buttons."""

import re
from pathlib import Path

import numpy as np

from drivers.lcd.interface import CLEAR, OPAQUE, Bitmap, StoresMasks
from firmware_protocol.store import CAPACITY
from rig.errors import RigError
from rig.files.masks import read_mask_picture
from rig.masks.maskset import MaskSet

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


def store_set(
    board: StoresMasks,
    name: str,
    masks: MaskSet,
    shape: tuple[int, int],
    pupil_px: tuple[float, float] | None,
    replace: bool,
) -> list[str]:
    """Store NAME-000, which is opaque, and then the masks from NAME-001. Return the names."""
    bitmaps = [
        panel_pattern("opaque", shape),
        *(masks.grid.bitmap(levels, shape, pupil_px) for levels in masks.levels),
    ]
    names = [f"{name}-{number:03}" for number in range(len(bitmaps))]
    stored = board.stored_masks()
    earlier = [old for old in stored if re.fullmatch(rf"{re.escape(name)}-\d{{3}}", old)]
    if earlier and not replace:
        raise RigError(f"The board already has a set named {name}; pick another name, or use --replace.")
    room = CAPACITY - len(stored) + len(earlier)
    if len(names) > room:
        raise RigError(f"The set needs {len(names)} places, and the board has {room}; delete some masks.")
    # All the old ones go first, so that an interruption cannot leave a mixture that looks like one set.
    for old in earlier:
        board.delete_mask(old)
    for new, bitmap in zip(names, bitmaps, strict=True):
        board.store_mask(new, bitmap)
    return names
