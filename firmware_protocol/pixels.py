"""Pixels to display RAM and back. Only the host needs this: the board passes frames through."""

import numpy as np
from numpy.typing import NDArray

from firmware_protocol.uc1610 import COLUMNS, ROWS_PER_PAGE

_SHIFTS = np.array([0, 2, 4, 6], np.uint8)[:, None]  # a byte's top pixel is in its low bits


def pack(levels: NDArray[np.uint8]) -> bytes:
    """Pack rows of 160 drive levels, 0 to 3, into pages of four rows."""
    pages = levels.reshape(-1, ROWS_PER_PAGE, COLUMNS)
    return np.bitwise_or.reduce(pages << _SHIFTS, axis=1).tobytes()


def unpack(frame: bytes) -> NDArray[np.uint8]:
    pages = np.frombuffer(frame, np.uint8).reshape(-1, 1, COLUMNS)
    return ((pages >> _SHIFTS) & np.uint8(3)).reshape(-1, COLUMNS)
