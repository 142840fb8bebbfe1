"""The one runner behind the window, the command line and scripts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rig.acquire.bench import Bench, Request, nobody
from rig.acquire.forecast import Forecast, forecast
from rig.acquire.layouts import ShootingStep
from rig.acquire.plan import Action, Call, Export, Plan, Process, Prompt, Repeat
from rig.acquire.report import write_report
from rig.acquire.steps import Stepper
from rig.atomic import PARTIAL_PREFIX, write_bytes
from rig.errors import Cancelled, RigError
from rig.files.banks import load_bank
from rig.files.validation import validate
from rig.folders import AnyPath
from rig.progress import UNWATCHED, Progress
from rig.store.session import Session


@dataclass(frozen=True)
class StepContext:
    """What a callback is given. `round` counts the innermost repeat's rounds from 0."""

    bench: Bench
    session: Session
    round: int


Callbacks = Mapping[str, Callable[..., object]]
"""By name; each is called as `callback(context, **arguments)`."""


def run(
    bench: Bench,
    plan: Plan,
    folder: AnyPath,
    *,
    callbacks: Callbacks | None = None,
    progress: Progress = UNWATCHED,
) -> Session:
    """Carry out a plan into a new session. Whatever stops it, `resume` can finish it."""
    plan = plan.resolved(Path())
    expected = _checked_forecast(bench, plan, callbacks or {})
    banks = {path: Path(f"bank-{number}.npz") for number, path in enumerate(plan.banks, 1)}
    for path in banks:
        load_bank(path)  # refused now, not after the first hour's shots
    plan = plan.with_banks(banks.__getitem__)
    described = plan.model_dump(mode="json", exclude_none=True)
    manifest = {"name": plan.name, "note": plan.note, "plan": described}
    with Session.building(folder, status="running", **manifest) as session:
        if bench.simulator:
            bench.simulator.keep_in(session)
        for path, copy in banks.items():
            write_bytes(session.folder / copy, path.read_bytes())
        session.log(f"Started: {expected}")
    with session.writing():
        _carry_on(Stepper(bench, session, plan.lamp), plan, expected, callbacks or {}, progress)
    return session


def resume(
    bench: Bench,
    session: AnyPath,
    *,
    restart: bool = False,
    callbacks: Callbacks | None = None,
    progress: Progress = UNWATCHED,
) -> Session:
    """Finish a session from its first missing shot, once the scene is seen to be unchanged.

    With `restart`, an interrupted set is taken again from its beginning, and its earlier frames are kept.
    """
    session = Session.open(session)
    if is_complete(session):
        return session
    if session.manifest.simulated != (bench.simulator is not None):
        raise RigError(f"{session.folder} cannot mix simulated frames with real ones.")
    plan = plan_of(session)
    expected = _checked_forecast(bench, plan, callbacks or {}, session.manifest.steps_done)
    with session.writing():
        session = Session.open(session)
        for abandoned in session.folder.glob(f"sets/**/{PARTIAL_PREFIX}*.*"):
            abandoned.unlink()
        if bench.simulator:
            bench.simulator.reseed(sum(len(shot_set.record.shots) for shot_set in session.sets), 1)
        session.update(status="running", reason="")
        session.log("Resumed.")
        _carry_on(Stepper(bench, session, plan.lamp, restart), plan, expected, callbacks or {}, progress)
    return session


def retake(
    bench: Bench,
    session: AnyPath,
    set_number: int,
    shot_numbers: Sequence[int],
    *,
    callbacks: Callbacks | None = None,
    progress: Progress = UNWATCHED,
) -> Session:
    """Reject shots and take them again, as `resume` would. If that fails, the old ones stay in use."""
    session = Session.open(session)
    with session.writing():
        shot_set = session.shot_set(set_number)
        before = shot_set.record
        shot_set.reopen(shot_numbers)
    try:
        return resume(bench, session, callbacks=callbacks, progress=progress)
    except BaseException:
        shot_set = session.shot_set(set_number)
        if before.finished and not shot_set.record.finished:
            with session.writing():
                shot_set.revert(before)
                session.update()  # to the status that it had
                session.log(f"The retake was given up, so set {set_number} keeps its earlier shots.")
                write_report(session)
        raise


def is_complete(session: Session) -> bool:
    return session.manifest.status == "finished" and all(one.record.finished for one in session.sets)


def plan_of(session: Session) -> Plan:
    plan = validate(Plan, session.manifest.plan, f"The plan in {session.folder}")
    if any(getattr(action.step, "masks_file", None) for action in plan.actions()):
        raise RigError(f"The plan in {session.folder} names a file of masks. Restore it from a copy.")
    return plan


def _checked_forecast(bench: Bench, plan: Plan, callbacks: Callbacks, steps_done: int = 0) -> Forecast:
    expected = forecast(plan, bench.settings)
    if missing := expected.callbacks - callbacks.keys():
        raise RigError(f"The plan calls {min(missing)!r}. Pass that function in `callbacks`, or --callbacks.")
    asking = [line.description for line in expected.lines[steps_done:] if line.needs_person]
    if asking and bench.operator is nobody and bench.settings.camera.driver != "folder":
        raise RigError(f"This step needs a person, and the run has no operator: {asking[0]}")
    if expected.needs_mounting:
        bench.settings.lcd.require_mounting()
    if problems := bench.camera.problems():
        raise RigError(" ".join(problems))
    bench.optics  # noqa: B018 (refuses a lens or a sensor of unknown size)
    return expected


def _carry_on(
    stepper: Stepper, plan: Plan, expected: Forecast, callbacks: Callbacks, progress: Progress
) -> None:
    bench, session = stepper.bench, stepper.session
    weights = [line.seconds + 0.01 for line in expected.lines]
    total, done = sum(weights), 0.0
    try:
        stepper.finish_reopened_sets(plan, progress)
        for index, (action, weight) in enumerate(zip(plan.actions(), weights, strict=True)):
            part, done = progress.part(done / total, (done + weight) / total), done + weight
            if index >= session.manifest.steps_done:
                part.report(0, expected.lines[index].description)
                bench.on_wait = lambda instruction, part=part: part.report(0, instruction)  # type: ignore[misc]
                _perform(stepper, index, action, callbacks, part)
                session.update(steps_done=index + 1)
        session.update(status="finished")
        session.log("Finished.")
    except BaseException as error:
        stopped = isinstance(error, Cancelled | KeyboardInterrupt)
        reason = str(error) or type(error).__name__
        session.update(status="cancelled" if stopped else "failed", reason=reason)
        session.log(f"Stopped: {reason}")
        raise
    finally:
        bench.on_wait = lambda instruction: None
        write_report(session)


def _perform(stepper: Stepper, index: int, action: Action, callbacks: Callbacks, progress: Progress) -> None:
    step, bench, session = action.step, stepper.bench, stepper.session
    if isinstance(step, ShootingStep):
        stepper.shoot(index, step, action.stops, progress)
    elif isinstance(step, Repeat):
        stepper.start_round(step, action.round, progress)
    elif isinstance(step, Prompt):
        bench.operator(Request(step.message))
    elif isinstance(step, Call):
        callbacks[step.name](StepContext(bench, session, action.round), **step.arguments)
    elif isinstance(step, Process):
        stepper.process(step, progress)
    elif isinstance(step, Export):
        stepper.export(step, progress)
