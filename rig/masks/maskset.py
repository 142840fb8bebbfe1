"""The masks of one capture, on their grid."""

from dataclasses import dataclass

import numpy as np

from drivers.lcd.interface import CLEAR
from rig.arrays import Floats, Integers
from rig.errors import RigError
from rig.limits import MAX_SHOTS_PER_SET, require_at_most
from rig.masks.grid import Grid


@dataclass(frozen=True, eq=False)
class MaskSet:
    """`values` is (exposures, cells), row by row, from 0 (opaque) to 1 (clear)."""

    grid: Grid
    values: Floats

    def __post_init__(self) -> None:
        values = np.array(self.values, float, ndmin=2)
        if values.ndim != 2 or values.shape[1] != self.grid.cells or not len(values):
            raise RigError(f"Masks of shape {values.shape} do not fit a grid of {self.grid}.")
        require_at_most(len(values), MAX_SHOTS_PER_SET, "Masks in one set")
        if not ((values >= 0) & (values <= 1)).all():
            raise RigError("Mask values must lie between 0 (opaque) and 1 (clear).")
        values.flags.writeable = False
        object.__setattr__(self, "values", values)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def levels(self) -> Integers:
        """The nearest of the panel's four levels to each value."""
        return np.rint(self.values * CLEAR).astype(np.uint8)
