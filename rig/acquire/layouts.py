"""The shots that a step of a plan calls for."""

from rig.acquire.plan import Calibrate, Coded, LightFieldSet
from rig.acquire.sequence import lay_out
from rig.calibrate.kinds import PROCEDURES
from rig.calibrate.measurement import Layout
from rig.limits import MAX_GRID_SIDE, require_at_most

ShootingStep = LightFieldSet | Coded | Calibrate
MASKS_METERED = 2


def layout_of(step: ShootingStep) -> Layout:
    if isinstance(step, Calibrate):
        require_at_most(max(step.grid.shape), MAX_GRID_SIDE, "Views along one side")
        return PROCEDURES[step.what].lay_out(step.grid)
    coded = isinstance(step, Coded) and step
    record = lay_out(step.kind, step.mask_set(), verify=step.verify, lcd=not (coded and coded.gel))
    record = record.model_copy(update={"name": step.name, "per_channel": bool(coded and coded.per_channel)})
    lit = {slot.mask: slot for slot in record.slots if slot.mask is not None}.values()
    return Layout(record, sorted(lit, key=lambda slot: -sum(record.values(slot)))[:MASKS_METERED])
