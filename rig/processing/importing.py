"""Pictures taken elsewhere, made into a session."""

import hashlib
import math
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from rig.errors import RigError
from rig.files.containers import Settings
from rig.files.listing import printable_name
from rig.files.pictures import Curve, read_picture
from rig.files.validation import validate
from rig.folders import AnyPath
from rig.geometry import Optics
from rig.masks.grid import Grid
from rig.picture import Picture, Region
from rig.processing.pairing import Pairing
from rig.progress import UNWATCHED, Progress
from rig.restore.tiles import in_parallel
from rig.store.inputs import light_field_exposures
from rig.store.records import Role, SetRecord, Shot
from rig.store.session import Session, require_vacant
from rig.units import format_seconds

_SAME_SETTING = 0.005


class _Frame(NamedTuple):
    """What is kept of a picture once it has been read and checked."""

    path: Path
    role: Role
    mask: int | None
    layout: str
    settings: Settings
    fingerprint: bytes | None
    mean: float


def import_pictures(
    pairing: Pairing,
    output: AnyPath,
    *,
    curve: Curve | None = None,
    bayer: str | None = None,
    scale_exposures: bool = False,
    cell_px: int | None = None,
    optics: Optics | None = None,
    progress: Progress = UNWATCHED,
) -> Session:
    """Check the pictures, and copy them untouched into a new session.

    Args:
        curve: how integer PNG, JPEG and TIFF codes relate to light, if their tags do not say.
        bayer: the pattern of one-channel pictures that are mosaics, or "none" if they only look so.
        scale_exposures: account for different shutter times and ISO by their marked values.
        cell_px: the side of a cell on the rig's LCD. With `optics`, it gives results in metres.
    """
    output = Path(output)
    require_vacant(output)
    if (cell_px is None) != (optics is None):
        raise RigError("Metres need both the size of a cell and the optics. Give both, or neither.")
    frames = in_parallel(
        lambda entry: _inspect(*entry, curve, bayer),
        _entries(pairing),
        progress.part(0, 0.6),
        "Checking pictures",
    )
    _require_alike(frames)
    _require_distinct(frames)
    gains = _exposure_gains(frames, scale_exposures)
    _require_dark_opaque(frames, gains)
    rows, cols = pairing.masks.shape[1:]
    size = {
        "rows": rows,
        "cols": cols,
        "cell_px": Grid.fitted(rows, cols).cell_px if cell_px is None else cell_px,
    }
    record = SetRecord.model_validate(
        {
            "kind": "light-field",
            "grid": validate(Grid, size, "The grid"),
            "masks": pairing.masks.reshape(len(pairing.masks), -1).tolist(),
            "curve": curve,
            "bayer": _pattern(bayer),
            "optics": optics,
        }
    )
    with Session.building(output) as session:
        shots = session.add_set(record)
        for frame in progress.part(0.6, 1).track(frames, "Copying pictures"):
            known = frame.settings._asdict()
            name = printable_name(frame.path)
            shots.add(
                Shot(role=frame.role, mask=frame.mask, source=name, gain=gains[frame], **known), frame.path
            )
        if pairing.flat_clear:
            # Try the flats on one shot now, so that clipped or swapped ones are refused here.
            others = [number for number, frame in enumerate(frames, 1) if frame.role == "mask"][1:]
            light_field_exposures(shots, region=Region(0, 0, 1, 1), drop=others)
        session.log(f"Imported {len(frames)} pictures.")
    return session


def _pattern(bayer: str | None) -> str | None:
    return None if bayer is None or bayer.lower() == "none" else bayer.upper()


def _entries(pairing: Pairing) -> list[tuple[Path, Role, int | None]]:
    """A picture whose mask is all zeros is an opaque frame."""
    extras: dict[Role, Path | None] = {
        "opaque": pairing.opaque,
        "flat-clear": pairing.flat_clear,
        "flat-opaque": pairing.flat_opaque,
    }
    entries: list[tuple[Path, Role, int | None]] = [
        (path, "mask", index) if pairing.masks[index].any() else (path, "opaque", None)
        for index, path in enumerate(pairing.pictures)
    ]
    return entries + [(path, role, None) for role, path in extras.items() if path]


def _inspect(path: Path, role: Role, mask: int | None, curve: Curve | None, bayer: str | None) -> _Frame:
    picture = read_picture(path, curve, alone=False, bayer=_pattern(bayer))
    colours = (
        "RGB" if picture.pixels.shape[2] == 3 else f"{picture.pattern} mosaic" if picture.pattern else "grey"
    )
    if colours == "grey" and bayer is None:
        _require_no_mosaic(picture, path)
    # Two opaque frames may well be exactly black.
    featureless = role != "mask" and picture.pixels.min() == picture.pixels.max()
    return _Frame(
        path,
        role,
        mask,
        f"{picture.shape[1]} x {picture.shape[0]} {colours}",
        Settings(picture.shutter_s, picture.iso, picture.f_number),
        None if featureless else hashlib.sha256(picture.pixels.data).digest(),
        float(picture.pixels.mean()),
    )


def _require_no_mosaic(picture: Picture, path: Path) -> None:
    from rig.depth.mosaics import guess_pattern

    if pattern := guess_pattern(picture.pixels[..., 0]):
        raise RigError(
            f"{path} looks like a Bayer mosaic. Name its pattern, such as --bayer {pattern}, or none."
        )


def _require_alike(frames: list[_Frame]) -> None:
    usual = Counter(frame.layout for frame in frames).most_common(1)[0][0]
    for frame in frames:
        if frame.layout != usual:
            raise RigError(f"{frame.path} is {frame.layout}, but the other pictures are {usual}. Replace it.")


def _require_distinct(frames: list[_Frame]) -> None:
    seen: dict[bytes | None, _Frame] = {}
    for frame in frames:
        first = seen.setdefault(frame.fingerprint, frame)
        if frame.fingerprint and first is not frame:
            raise RigError(
                f"{frame.path} is the same frame as {first.path.name}. Replace it with the right shot."
            )


def _exposure_gains(frames: list[_Frame], scale_exposures: bool) -> dict[_Frame, float]:
    """Return each frame's exposure over the first's. Flats may have a shutter time and ISO of their own."""
    gains = dict.fromkeys(frames, 1.0)
    scene = [frame for frame in frames if not frame.role.startswith("flat")]
    rescale = "Shoot the set again, or give --scale-exposures to trust the marked values."
    for setting, among, spell, cure in (
        (
            "f_number",
            frames,
            "f/{:.3g}".format,
            "The iris decides which cells are seen; shoot the set again.",
        ),
        ("shutter_s", scene, format_seconds, rescale),
        ("iso", scene, "ISO {:g}".format, rescale),
    ):
        values = {frame: value for frame in among if (value := getattr(frame.settings, setting))}
        if not values:
            continue
        usual = Counter(values.values()).most_common(1)[0][0]
        for frame, value in values.items():
            if math.isclose(value, usual, rel_tol=_SAME_SETTING):
                continue
            if setting == "f_number" or not scale_exposures:
                raise RigError(
                    f"{frame.path} was exposed at {spell(value)}, but others at {spell(usual)}. {cure}"
                )
            gains[frame] *= value / usual
    first = gains[frames[0]]
    return {frame: gain / first if frame in scene else 1.0 for frame, gain in gains.items()}


def _require_dark_opaque(frames: list[_Frame], gains: dict[_Frame, float]) -> None:
    brightest = max(frame.mean / gains[frame] for frame in frames if frame.role == "mask")
    for frame in frames:
        if frame.role == "opaque" and frame.mean / gains[frame] > brightest > 0:
            raise RigError(
                f"{frame.path} is brighter than every masked picture, so it is not the opaque frame."
            )
