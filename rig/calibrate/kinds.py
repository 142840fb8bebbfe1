"""Each kind of calibration: the shots that it takes and the fit that follows."""

from collections.abc import Callable
from typing import NamedTuple

from rig.calibrate import alignment, contrast, flat, sensor, settling
from rig.calibrate.measurement import Layout, Measurement
from rig.masks.grid import Grid
from rig.store.calibrations import Calibration
from rig.store.records import CalibrationKind


class Procedure(NamedTuple):
    lay_out: Callable[[Grid], Layout]
    fit: Callable[[Measurement], Calibration]


PROCEDURES: dict[CalibrationKind, Procedure] = {
    "alignment": Procedure(alignment.lay_out, alignment.fit),
    "contrast": Procedure(contrast.lay_out, contrast.fit),
    "settling": Procedure(settling.lay_out, settling.fit),
    "sensor": Procedure(sensor.lay_out, sensor.fit),
    "flat": Procedure(flat.lay_out, flat.fit),
}
"""In the order to do them: each relies on those before."""
