"""Taking one set from start to finish. Everything that it needs to carry on is in the set's record."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from drivers.lcd.interface import CLEAR
from rig.acquire.inspection import LINGER_LIMIT, Findings, Pass, inspect
from rig.acquire.residuals import Comparer, noise_of
from rig.acquire.shooter import Shooter, bitmap_of
from rig.acquire.verdicts import rule
from rig.arrays import Floats
from rig.errors import RigError
from rig.files.writers import write_png
from rig.geometry import PanelResponse
from rig.progress import Progress
from rig.store.calibrations import DEPENDS_ON, Calibration
from rig.store.inputs import transmissions
from rig.store.records import Conditions, SetRecord, Shot, Slot, Verdict
from rig.store.session import Session
from rig.store.sets import ShotSet


@dataclass
class SetTaker:
    session: Session
    shooter: Shooter
    shot_set: ShotSet

    @property
    def record(self) -> SetRecord:
        return self.shot_set.record

    def save_masks(self) -> None:
        if self.record.conditions and self.record.conditions.lcd:
            for slot in {slot.mask: slot for slot in self.record.slots}.values():
                codes = bitmap_of(self.record, slot) * (255 // CLEAR)
                write_png(self.shot_set.mask_path(slot.mask), codes, curve=None)

    def take_missing(self, progress: Progress) -> None:
        """Shoot the slots of the present pass that have no usable frame."""
        filled = {shot.slot for shot in self._usable()}
        missing = [(number, slot) for number, slot in enumerate(self.record.slots) if number not in filled]
        self.shooter.shoot(self.shot_set, list(missing), progress)

    def present_pass(self) -> Pass:
        return self._pass(self._usable())

    def take_checked(
        self, tolerance: float, verify: bool, meter: Callable[[], float | None] | None, progress: Progress
    ) -> None:
        """Take passes until one is sound or another cannot help. `meter` finds a new shutter time."""
        while not self.record.finished:
            self.take_missing(progress)
            flat = self._attach_calibrations()
            taken = self.present_pass()
            found = Findings(np.ones(len(taken.shots)))
            if verify:
                found = inspect(taken, tolerance, flat.gains if flat else None)
            ruling = rule(taken, found, self._earlier_pass(), tolerance, can_meter=bool(meter and verify))
            changes: dict[str, object] = {"shots": self.shot_set.amended(ruling.changes)}
            if ruling.retake:
                self.session.log(
                    f"Set {self.shot_set.number} failed its checks ({ruling.retake}); retaking it."
                )
                changes["attempt"] = self.record.attempt + 1
            if ruling.retake == "unsettled":
                longer = np.log(LINGER_LIMIT / 20) / np.log(found.lingering)
                changes["settle_s"] = max(self.record.settle_s or 0, 0.1) * float(np.clip(longer, 1.5, 10))
            if ruling.retake == "clipping" and meter:
                changes["shutter_s"] = meter()
            self.shot_set.update(**changes, finished=not ruling.retake)

    def check_unchanged(self, tolerance: float, progress: Progress) -> None:
        """After an interruption, take the first mask again, and refuse if the scene is not as it was."""
        for shot in self._usable():
            if shot.verdict is None:
                self.shooter.check(self.shot_set, shot, self.shot_set.path(shot).read_bytes())
        before = [shot for shot in self._usable() if shot.mask == self._reference_mask]
        if not before or self.record.kind not in ("light-field", "coded"):
            return
        # Two new frames give the noise; with an old one, a change would pass for it.
        self.shooter.shoot(self.shot_set, [(None, Slot(role="reference", mask=before[0].mask))] * 2, progress)
        latest = self._usable()[-2:]
        then, now, again = (self.shooter.summary(self.shot_set, shot) for shot in (before[-1], *latest))
        comparer = Comparer(now, noise_of([[now, again]]), tolerance)
        change = comparer.between(now, then)
        if change.damage > 2 * comparer.damage_limit or abs(change.gain) > 0.2:
            verdict = Verdict(status="rejected", fault="motion", detail="The scene had changed on resuming.")
            self.shot_set.update(
                shots=self.shot_set.amended({shot.file: {"verdict": verdict} for shot in latest})
            )
            raise RigError(
                f"The scene, lamp or camera has changed since set {self.shot_set.number} was interrupted. "
                "Put it back, or resume with --restart to take that whole set again."
            )

    def restart(self, conditions: Conditions) -> None:
        verdict = Verdict(status="rejected", detail="The set was started again on request.")
        changes = {shot.file: {"verdict": verdict} for shot in self.record.shots if shot.usable}
        shots, attempt = self.shot_set.amended(changes), self.record.attempt + 1
        self.shot_set.update(shots=shots, attempt=attempt, conditions=conditions, finished=False)

    @property
    def _reference_mask(self) -> int | None:
        return next((slot.mask for slot in self.record.slots if slot.mask is not None), None)

    def _usable(self) -> list[Shot]:
        return [shot for shot in self.record.shots if shot.usable and shot.attempt == self.record.attempt]

    def _pass(self, shots: list[Shot]) -> Pass:
        frames = [self.shooter.summary(self.shot_set, shot) for shot in shots]
        matrix = transmissions(self.record, shots, self.record.response)
        return Pass(shots, frames, matrix[len(matrix) // 2], self.record.grid, self._reference_mask)

    def _earlier_pass(self) -> Pass | None:
        """Return the pass before this one, if it was its checks that rejected it."""
        by_slot = {shot.slot: shot for shot in self.record.shots if shot.attempt == self.record.attempt - 1}
        shots = [by_slot.get(slot) for slot in range(len(self.record.slots))]
        whole = [shot for shot in shots if shot and shot.verdict and shot.verdict.fault and not shot.usable]
        return self._pass(whole) if len(whole) == len(shots) else None

    def _attach_calibrations(self) -> Calibration | None:
        """Copy in the calibrations that hold, note those that no longer do, and return the flat."""
        record, library, shots = self.record, self.shooter.bench.library, self._usable()
        if record.conditions is None:
            return None
        shape = self.shooter.summary(self.shot_set, shots[0]).shape
        conditions = record.conditions.model_copy(update={"frame_shape": shape})
        kinds = [kind for kind, keys in DEPENDS_ON.items() if conditions.lcd or "lcd" not in keys]
        grid = record.grid if record.kind == "light-field" else None
        found = {kind: library.find(kind, conditions, grid if kind == "flat" else None) for kind in kinds}
        used = {kind: library.load(holds.name) for kind, (holds, _) in found.items() if holds}
        for calibration in used.values():
            self.session.calibrations.keep(calibration)
        notes = [change for _, change in found.values() if change]
        flat, optics = used.get("flat"), record.optics
        if optics and shots[0].f_number:  # A camera that cannot be asked still writes it in its files.
            optics = optics.model_copy(update={"f_number": shots[0].f_number})
        self.shot_set.update(
            optics=optics,
            conditions=conditions,
            calibrations=tuple(calibration.record.name for calibration in used.values()),
            response=flat.record.flat.response if flat and flat.record.flat else self._own_response(shots),
            notes=tuple(notes),
        )
        return flat if record.kind == "light-field" else None

    def _own_response(self, shots: list[Shot]) -> PanelResponse | None:
        """Measure the grey levels from the set's own frames of them."""

        def colour(shot: Shot) -> Floats:
            return self.shooter.summary(self.shot_set, shot).colour.mean(axis=(0, 1), dtype=float)

        greys = sorted((shot for shot in shots if shot.role == "level"), key=lambda shot: shot.mask or 0)
        if len(greys) != CLEAR:
            return None
        light = np.array([colour(shot) for shot in (next(s for s in shots if s.mask is None), *greys)])
        return PanelResponse(levels=((light - light[0]) / np.maximum(light[-1] - light[0], 1e-9)).tolist())
