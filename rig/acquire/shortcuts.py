"""The usual one-step plans, for scripts, commands and the window."""

from typing import Any

from rig.acquire.bench import Bench
from rig.acquire.plan import Plan
from rig.acquire.runner import run
from rig.files.validation import validate
from rig.folders import AnyPath, data_folder
from rig.progress import UNWATCHED, Progress
from rig.store.calibrations import CalibrationRecord, new_name
from rig.store.records import CalibrationKind
from rig.store.session import Session


def capture_plan(title: str = "", note: str = "", lamp: str = "", /, **step: Any) -> Plan:
    """Plan one set. `step` holds the fields of a `LightFieldSet` or, with `kind="coded"`, of a `Coded`."""
    plan = {"name": title, "note": note, "lamp": lamp, "steps": [{"kind": "light-field", **step}]}
    return validate(Plan, plan, "The capture")


def capture(
    bench: Bench,
    folder: AnyPath,
    *,
    name: str = "",
    note: str = "",
    lamp: str = "",
    progress: Progress = UNWATCHED,
    **step: Any,
) -> Session:
    """Capture one set into a new session; `step` is as for `capture_plan`, such as `grid="5x5"`."""
    return run(bench, capture_plan(name, note, lamp, **step), folder, progress=progress)


def run_calibration(
    bench: Bench,
    *kinds: CalibrationKind,
    folder: AnyPath | None = None,
    lamp: str = "",
    progress: Progress = UNWATCHED,
    **step: Any,
) -> list[CalibrationRecord]:
    """Run calibrations (by default the flat) and keep them. `step` holds more fields of a `Calibrate`.

    The frames go to `folder`, or to a new session in the user's data folder.
    """
    kinds = kinds or ("flat",)
    plan = {"lamp": lamp, "steps": [{"kind": "calibrate", "what": kind, **step} for kind in kinds]}
    folder = folder or data_folder() / "calibration-sessions" / new_name(kinds[0])
    session = run(bench, validate(Plan, plan, "The calibration"), folder, progress=progress)
    return session.calibrations.records()[::-1]
