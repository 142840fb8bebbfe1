"""What every LCD driver offers."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

PANEL_SHAPE = (104, 160)
OPAQUE, CLEAR = 0, 3
DEFAULT_CONTRAST = 95
DEFAULT_GREY_GAP = 3

Bitmap = NDArray[np.uint8]
"""Levels from OPAQUE to CLEAR, upright as seen from behind the camera, of shape `Mounting.shape`."""


@dataclass(frozen=True)
class Mounting:
    """How the panel sits in front of the lens.

    `orientation` 0 to 3 is the number of anticlockwise quarter turns that take a bitmap to the
    panel's own rows and columns; 4 to 7 mirror it left to right first. `inverted` is a panel that
    goes dark when driven.
    """

    orientation: int = 0
    inverted: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return (PANEL_SHAPE[1], PANEL_SHAPE[0]) if self.orientation % 2 else PANEL_SHAPE

    def __str__(self) -> str:
        return f"orientation {self.orientation}, {'inverted' if self.inverted else 'normal'} polarity"

    def to_panel(self, bitmap: Bitmap) -> Bitmap:
        turned = np.rot90(bitmap[:, ::-1] if self.orientation >= 4 else bitmap, self.orientation % 4)
        return CLEAR - turned if self.inverted else turned

    def from_panel(self, drive: Bitmap) -> Bitmap:
        turned = np.rot90(CLEAR - drive if self.inverted else drive, -(self.orientation % 4))
        return turned[:, ::-1] if self.orientation >= 4 else turned


class Lcd(Protocol):
    """An open panel. Every call has a deadline, and reconnects and restores a panel that was lost."""

    mounting: Mounting

    @property
    def identity(self) -> str: ...

    @property
    def contrast(self) -> int: ...

    @property
    def shown(self) -> Bitmap | None:
        """The bitmap last sent, if any."""

    def show(self, bitmap: Bitmap) -> None:
        """Return once the bitmap is in the display RAM. The liquid crystal has not settled yet."""

    def undisturbed(self) -> bool:
        """Say whether the panel has held the last bitmap ever since `show`: no reset, no button."""

    def set_contrast(self, contrast: int) -> None:
        """Set the controller's raw contrast byte, 0 to 255."""

    def set_grey_gap(self, gap: int) -> None:
        """Set the gap between the two greys, 0 (narrow) to 3 (wide)."""

    def close(self) -> None:
        """Release the device. Closing twice is harmless."""


@dataclass(frozen=True)
class BoardStatus:
    """What a board says of itself. The panel cannot be read, so `checksum` is of the board's copy.

    `boot` is new after every reset, `changes` counts the frames shown since, and `source` is what
    put up the present one: "reset", "host" or "button".
    """

    boot: str
    changes: int
    source: str
    checksum: str
    contrast: int
    grey_gap: int


@runtime_checkable
class StoresMasks(Protocol):
    """The extra abilities of a panel behind a board. Names are 1 to 24 of a-z, 0-9, - and _."""

    @property
    def firmware_version(self) -> str: ...

    def status(self) -> BoardStatus: ...

    def stored_masks(self) -> list[str]: ...

    def store_mask(self, name: str, bitmap: Bitmap) -> None:
        """Keep a mask in flash with the present contrast and grey gap, replacing any of that name."""

    def read_mask(self, name: str) -> Bitmap: ...

    def show_stored(self, name: str) -> None: ...

    def delete_mask(self, name: str) -> None: ...
