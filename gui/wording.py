"""Errors and figures in the window's own words."""

import re
import traceback

from drivers.errors import DeviceError
from rig.errors import RigError

REFUSALS = (RigError, DeviceError, OSError)

# Refusals name the command that cures them; here the cure is a control.
CURES = {
    r"resume with --restart": 'press "Restart set"',
    r"with `rig resume`": 'with "Resume" on the Capture page',
    r"(?:[Rr]un )?`rig resume`": 'press "Resume" on the Capture page',
    r"([Rr]un) `rig calibrate (\w+)`": r"\1 the \2 step of the Calibrate page",
    r"look at `rig lcd show` and confirm with `[^`]*`": "check the F under Panel on the Masks page",
    r"`rig calibrate psf`": "The PSF rail on the Calibrate page",
    r"[Rr]un `rig process`": 'Press "Process" on the Light field page',
    r"Use `rig process`": "Use the Light field page",
    r"Use `rig depth`": "Use the Depth page",
    r"(?:with|from) `rig masks`": "on the Masks page",
    r"run `rig camera set --raw`": 'press "Set camera to RAW"',
    r"`rig lcd find`": '"Adopt this LCD" on the Rig page',
    r"--bayer": 'the "Mosaic"',
    r"--mirror rows or --mirror columns": 'the "Order"',
    r"--flat-clear and --flat-opaque": "the clear and the opaque one",
    r"pass --accept-suspect": 'tick "Use suspect frames"',
    r"with --psf": 'under "PSF banks"',
    r"Give --linear or --srgb": 'choose the "Curve"',
    r"give --srgb": 'choose sRGB as the "Curve"',
    r"with --opaque, or leave out the geometry": 'as the "Opaque frame", or leave the "Cell size" unknown',
    r"Say with --set": 'Say under "Set"',
    r", or name one with --port": "",
    r"(?:; pass|; leave out)? --sim\.": ".",
    r"--scale-exposures": '"Allow different exposures"',
    r"set lens\.focus_m in the settings, or pass --focus-m": "enter it on the Rig page",
    r"set lens\.focal_length_mm and camera\.pixel_um in the settings": "enter them on the Rig page",
    r"set (?:lens\.focal_length_mm|camera\.pixel_um) in the settings": "enter it on the Rig page",
    r"with `rig lcd delete --all`": "under Panel on the Masks page",
    r"with --opaque, or pass --grid-flat": 'as the "Opaque frame", or tick "Flat shows the grid alone"',
    r"with `rig camera use --folder FOLDER`": "in the settings on the Rig page",
    r"\bfocus_m was": "the focus in metres was",
    r"\bf_number was": "the f-number was",
    r"\bpupil_px was": "the pupil's place was",
    r"\b(grey|frame)_(gap|shape) was": r"the \1 \2 was",
    r"use --replace": "delete it first",
    r"run `rig lcd flash`": 'press "Install firmware" on the Rig page',
}


def in_window_terms(message: str) -> str:
    for command, control in CURES.items():
        message = re.sub(command, control, message)
    return re.sub(r"(?<=\. )(press|choose)\b", lambda word: word[0].capitalize(), message)


def explain(error: BaseException) -> str:
    if isinstance(error, REFUSALS):
        return in_window_terms(str(error))
    if isinstance(error, MemoryError):
        return "There is not enough memory. Choose a smaller region on the Live page."
    traceback.print_exception(error)
    return f"The program has a fault ({type(error).__name__}: {error}). Captured frames are safe on disk."


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def age(days: float) -> str:
    return "just now" if days * 86400 < 120 else f"{duration(days * 86400)} ago"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
