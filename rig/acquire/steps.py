"""How the runner does each kind of step."""

from collections.abc import Iterator
from functools import partial

from drivers.camera.interface import Exposure
from drivers.lcd.interface import Mounting
from rig.acquire.bench import Bench, Request, assumed_optics
from rig.acquire.layouts import ShootingStep, layout_of
from rig.acquire.metering import meter, nearest_shutter, set_shutter
from rig.acquire.plan import Calibrate, Coded, Export, LightFieldSet, Plan, Process, Repeat, Step
from rig.acquire.shooter import Shooter
from rig.acquire.taking import SetTaker
from rig.calibrate.kinds import PROCEDURES
from rig.calibrate.measurement import PANEL_GRID, Measurement
from rig.errors import RigError
from rig.progress import Progress
from rig.store.calibrations import CalibrationRecord
from rig.store.documents import member
from rig.store.records import Conditions, SetRecord
from rig.store.session import Session
from rig.store.sets import ShotSet

WHITE_CARD = Request("Fill the frame with an evenly lit white card.", "white card")
SCENE = Request("Take the white card away, and set up the scene.", "scene")


class CalibrationFailed(RigError):
    """A calibration did not pass its own test. It is kept in the session, and never used."""

    def __init__(self, record: CalibrationRecord) -> None:
        super().__init__(str(record))
        self.record = record


class Stepper:
    def __init__(self, bench: Bench, session: Session, lamp: str, restart: bool = False) -> None:
        self.bench, self.session, self._lamp, self._restart = bench, session, lamp, restart
        self._shooter = Shooter(bench, session.log)
        self._metered_s: dict[ShootingStep, float | None] = {}
        self._round_started_s: dict[int, float] = {}
        self._sets_seen: dict[int, int] = {}
        count = session.manifest.set_count
        last = session.shot_set(count).record if count else None
        self._card_was_last = last is not None and last.kind in PROCEDURES
        self._card_in_place = False

    def start_round(self, step: Repeat, round_: int, progress: Progress) -> None:
        clock = self.bench.clock
        if round_ and id(step) in self._round_started_s:
            clock.sleep(self._round_started_s[id(step)] + step.every_s - clock.now_s(), progress)
        self._round_started_s[id(step)] = clock.now_s()

    def finish_reopened_sets(self, plan: Plan, progress: Progress) -> None:
        """Take the shots that were rejected by hand in steps that are already done."""
        for shot_set in self.session.sets:
            index = shot_set.record.step
            if (
                not shot_set.record.finished
                and index is not None
                and index < self.session.manifest.steps_done
            ):
                action = list(plan.actions())[index]
                if isinstance(action.step, ShootingStep):
                    self._take(action.step, action.stops, index, shot_set, progress)

    def shoot(self, index: int, step: ShootingStep, stops: float, progress: Progress) -> None:
        count = self.session.manifest.set_count
        begun = self.session.shot_set(count) if count else None
        self._take(step, stops, index, begun if begun and begun.record.step == index else None, progress)

    def process(self, step: Process, progress: Progress) -> None:
        from rig.processing.depth import process_depth
        from rig.processing.lightfield import process

        for number, kind, part in self._new_sets(step, step.kinds, progress):
            if kind == "coded":
                banks = [member(self.session.folder, str(path)) for path in step.banks]
                process_depth(self.session, psf=banks, method=step.method, set_number=number, progress=part)
            else:
                process(
                    self.session, method=step.method, deblur=step.deblur, set_number=number, progress=part
                )

    def export(self, step: Export, progress: Progress) -> None:
        from rig.processing.export import export
        from rig.processing.results import list_results

        for number, _, part in self._new_sets(step, {"light-field"}, progress):
            if list_results(self.session.folder, number):
                folder = self.session.folder / "exports" / f"set{number}-{step.format}"
                export(self.session, step.format, folder, set_number=number, progress=part)

    def _new_sets(
        self, step: Step, kinds: set[str], progress: Progress
    ) -> Iterator[tuple[int, str, Progress]]:
        """Yield the sets that a step has not seen in an earlier round. A spoilt one must not end the run."""
        numbers = range(self._sets_seen.get(id(step), 0) + 1, self.session.manifest.set_count + 1)
        self._sets_seen[id(step)] = self.session.manifest.set_count
        for index, shot_set in enumerate(map(self.session.shot_set, numbers)):
            if shot_set.spoilt:
                self.session.log(f"Set {shot_set.number} has suspect shots, and was left unprocessed.")
            elif shot_set.record.kind in kinds:
                part = progress.part(index / len(numbers), (index + 1) / len(numbers))
                yield shot_set.number, shot_set.record.kind, part

    def _take(
        self, step: ShootingStep, stops: float, index: int, begun: ShotSet | None, progress: Progress
    ) -> None:
        bench, shooter = self.bench, self._shooter
        shooter.summaries.clear()
        self._arrange(step)
        wanted = Exposure(iso=step.iso, f_number=step.f_number)
        if wanted != Exposure():
            shooter.retrying(partial(bench.camera.set_exposure, wanted), progress)
        try:
            shot_set = begun or self.session.add_set(
                self._new_record(step, stops, index, progress.part(0, 0.1))
            )
            taker = SetTaker(self.session, shooter, shot_set)
            taker.save_masks()
            if begun and not begun.record.finished:
                self._pick_up(taker, step, progress.part(0, 0.1))
            if isinstance(step, Calibrate):
                self._calibrate(taker, step, progress.part(0.1, 1))
            else:
                self._capture(taker, step, stops, progress.part(0.1, 1))
        finally:
            if bench.lcd:
                bench.lcd.mounting = bench.settings.lcd.mounting
        if bench.lcd and bench.lcd.contrast != bench.settings.lcd.contrast:
            shooter.retrying(partial(bench.lcd.set_contrast, bench.settings.lcd.contrast), progress)

    def _arrange(self, step: ShootingStep) -> None:
        """Have the white card put in place or taken away, as this step needs."""
        if isinstance(step, Calibrate):
            if not self._card_in_place and (step.ask or self.bench.simulator):
                self.bench.operator(WHITE_CARD)
        elif self._card_was_last or self.bench.simulator:
            self.bench.operator(SCENE)
        self._card_in_place = self._card_was_last = isinstance(step, Calibrate)

    def _conditions(self, step: ShootingStep, record: SetRecord, progress: Progress) -> Conditions:
        conditions = self._shooter.retrying(partial(self.bench.conditions, self._lamp), progress)
        if getattr(step, "gel", False):
            return conditions.model_copy(update={"lcd": "", "mounting": None, "pupil_px": None})
        self.bench.panel  # noqa: B018 (refuses a rig that was opened without its LCD)
        if record.grid == PANEL_GRID and isinstance(step, Calibrate):
            inverted = step.what != "alignment" and self.bench.settings.lcd.inverted
            return conditions.model_copy(update={"mounting": Mounting(0, inverted), "pupil_px": None})
        return conditions

    def _new_record(self, step: ShootingStep, stops: float, index: int, progress: Progress) -> SetRecord:
        bench, layout = self.bench, layout_of(step)
        conditions = self._conditions(step, layout.record, progress)
        sensor = None if layout.record.kind == "sensor" else bench.library.find("sensor", conditions)[0]
        has_depth = bench.simulator is None or bench.simulator.scene_has_depth
        changes = {
            "step": index,
            "cell_blur": has_depth,
            "conditions": conditions,
            "optics": self._shooter.retrying(lambda: bench.optics, progress) if has_depth else None,
            "clip_level": sensor and sensor.clip_level,
            "settle_s": bench.settings.lcd.settle_s if step.settle_s is None else step.settle_s,
        }
        record = layout.record.model_copy(update=changes)
        # A step is metered once, so that its brackets and the rounds of a time-lapse can be compared.
        if step not in self._metered_s:
            self._metered_s[step] = step.shutter_s or meter(
                self._shooter, record, list(layout.metered), progress
            )
        shutter_s, choices_s = self._metered_s[step], bench.camera.info().shutter_choices_s
        if stops and not choices_s:
            raise RigError("Brackets need a camera whose shutter time can be set from here.")
        if shutter_s and choices_s:
            shutter_s = nearest_shutter(choices_s, shutter_s * 2**stops) if stops else shutter_s
            shutter_s = set_shutter(self._shooter, shutter_s, progress)
        return record.model_copy(update={"shutter_s": shutter_s})

    def _pick_up(self, taker: SetTaker, step: ShootingStep, progress: Progress) -> None:
        """Put the camera back as it was for an interrupted set, and check that nothing else has changed."""
        record, camera = taker.record, self.bench.camera
        if record.conditions and camera.info().shutter_choices_s:
            wanted = Exposure(record.shutter_s, round(record.conditions.iso or 0) or None)
            self._shooter.retrying(partial(camera.set_exposure, wanted), progress)
        conditions = self._conditions(step, record, progress)
        if self._restart:
            taker.restart(conditions)
            return
        keys = [key for key in Conditions.model_fields if key != "frame_shape"]
        if record.conditions and (changed := record.conditions.changes(conditions, keys)):
            raise RigError(
                f"Since set {taker.shot_set.number} was interrupted, {'; '.join(changed)}. "
                "Put it back, or resume with --restart to take that whole set again."
            )
        taker.check_unchanged(getattr(step, "tolerance", 1), progress)

    def _capture(
        self, taker: SetTaker, step: LightFieldSet | Coded, stops: float, progress: Progress
    ) -> None:
        def meter_again() -> float | None:
            self._metered_s[step] = meter(
                self._shooter, taker.record, list(layout_of(step).metered), progress
            )
            return self._metered_s[step]

        automatic = not step.shutter_s and not stops and bool(self.bench.camera.info().shutter_choices_s)
        taker.take_checked(step.tolerance, step.verify, meter_again if automatic else None, progress)
        if step.kind == "coded":
            from rig.calibrate.psf_store import attach_banks

            attach_banks(self.bench.library, taker.shot_set)

    def _calibrate(self, taker: SetTaker, step: Calibrate, progress: Progress) -> None:
        bench, shot_set = self.bench, taker.shot_set
        if shot_set.record.finished:
            # It failed, or the run stopped before it was counted as done: measure it afresh.
            taker.restart(self._conditions(step, shot_set.record, progress))
        taker.take_missing(progress)
        taken = taker.present_pass()
        order = sorted(range(len(taken.shots)), key=lambda index: taken.shots[index].slot or 0)
        shots, frames = [taken.shots[index] for index in order], [taken.frames[index] for index in order]
        conditions = (taker.record.conditions or Conditions()).model_copy(
            update={"frame_shape": frames[0].shape}
        )
        optics = assumed_optics(bench.settings, conditions.f_number)
        measured = Measurement(shot_set, shots, frames, conditions, optics, bench.simulator is not None)
        calibration = PROCEDURES[step.what].fit(measured)
        record = calibration.record
        self.session.calibrations.keep(calibration)
        shot_set.update(calibrations=(record.name,), finished=True)
        self.session.log(str(record))
        if record.cure:
            raise CalibrationFailed(record)
        bench.library.keep(calibration)
        self._shooter.retrying(partial(bench.adopt, record), progress)
