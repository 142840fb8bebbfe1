"""What a plan will take, worked out with nothing moving."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from rig.acquire.layouts import ShootingStep, layout_of
from rig.acquire.plan import Calibrate, Call, Export, Plan, Process, Prompt, Repeat
from rig.acquire.shooter import FIRST_SETTLE_FACTOR
from rig.errors import RigError
from rig.limits import MAX_SHOTS_PER_PLAN, require_at_most
from rig.settings import Settings

ASSUMED_SHUTTER_S, ASSUMED_TRANSFER_S, ASSUMED_FRAME_BYTES = 1 / 25, 2.0, 12 * 2**20
"""Nominal figures for a 12-megapixel camera on USB 2."""


@dataclass(frozen=True)
class Line:
    description: str
    shots: int = 0
    seconds: float = 0
    needs_person: bool = False


@dataclass(frozen=True)
class Forecast:
    """Metering, retakes, processing and the time that a person takes are not counted."""

    lines: tuple[Line, ...]
    frame_bytes: int
    callbacks: frozenset[str]
    needs_lcd: bool

    @property
    def shots(self) -> int:
        return sum(line.shots for line in self.lines)

    @property
    def seconds(self) -> float:
        return sum(line.seconds for line in self.lines)

    @property
    def disk_bytes(self) -> int:
        return self.shots * self.frame_bytes

    @property
    def needs_person(self) -> bool:
        return any(line.needs_person for line in self.lines)

    def __str__(self) -> str:
        who = "needs a person" if self.needs_person else "runs unattended"
        duration = timedelta(seconds=round(self.seconds))
        return f"{self.shots} shots, about {duration} and {self.disk_bytes / 2**20:,.0f} MiB; {who}."


def forecast(plan: Plan, settings: Settings, frame_bytes: int = ASSUMED_FRAME_BYTES) -> Forecast:
    """List a plan's steps. Anything that would stop it later, and can be known now, is refused."""
    lines: list[Line] = []
    layouts = cache(layout_of)
    round_started_s: dict[int, float] = {}
    elapsed_s, card_in_place, shot_kinds, processed = 0.0, False, set(), False
    for action in plan.actions():
        step = action.step
        if isinstance(step, Repeat):
            wait_s = max(0, round_started_s[id(step)] + step.every_s - elapsed_s) if action.round else 0
            round_started_s[id(step)] = elapsed_s + wait_s
            line = Line(f"Round {action.round + 1} of {step.times}", seconds=wait_s)
        elif isinstance(step, ShootingStep):
            record = layouts(step).record
            record.grid.bitmap(
                record.mask_set.levels[0],
                *(() if step.kind == "calibrate" else (settings.lcd.mounting.shape,)),
            )
            settle_s = settings.lcd.settle_s if step.settle_s is None else step.settle_s
            waits_s = [settle_s if slot.settle_s is None else slot.settle_s for slot in record.slots]
            shot_s = (step.shutter_s or ASSUMED_SHUTTER_S) * 2**action.stops + ASSUMED_TRANSFER_S
            seconds = sum(waits_s) + (FIRST_SETTLE_FACTOR - 1) * settle_s + len(waits_s) * shot_s
            if isinstance(step, Calibrate):
                description = f"Calibrate {step.what}"
                asks = (step.ask and not card_in_place) or step.what == "sensor"
            else:
                description = f"Capture {len(record.masks)} {step.kind} masks on {record.grid}"
                description += f" at {action.stops:+g} stops" if action.stops else ""
                asks = card_in_place
            card_in_place = isinstance(step, Calibrate)
            shot_kinds.add(record.kind)
            line = Line(description, len(waits_s), seconds, asks or settings.camera.driver == "folder")
        elif isinstance(step, Prompt):
            line = Line(f"Ask: {step.message}", needs_person=True)
        elif isinstance(step, Call):
            line = Line(f"Call {step.name}")
        elif isinstance(step, Process):
            needed = {"paper": {"light-field"}, "thesis": {"coded"}}.get(
                step.method, {"light-field", "coded"}
            )
            if not needed & shot_kinds:
                raise RigError(
                    f"The plan processes before it has captured a {' or '.join(sorted(needed))} set."
                )
            processed |= "light-field" in needed & shot_kinds
            line = Line(f"Process with the {step.method} method")
        elif isinstance(step, Export):
            if not processed:
                raise RigError("The plan exports before it has processed a light field. Add a process step.")
            line = Line(f"Export {step.format}")
        lines.append(line)
        elapsed_s += line.seconds
    steps = [action.step for action in plan.actions()]
    callbacks = frozenset(step.name for step in steps if isinstance(step, Call))
    needs_lcd = any(isinstance(step, ShootingStep) and not getattr(step, "gel", False) for step in steps)
    result = Forecast(tuple(lines), frame_bytes, callbacks, needs_lcd)
    require_at_most(result.shots, MAX_SHOTS_PER_PLAN, "Shots in the plan")
    return result
