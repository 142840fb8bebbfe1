"""The pictures and PSF banks of one scene, from a session or from files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from rig.depth.bank import PsfBank
from rig.errors import RigError
from rig.files.banks import load_bank
from rig.files.description import Description
from rig.files.listing import printable_name
from rig.files.pictures import Curve, read_picture
from rig.folders import AnyPath
from rig.limits import MAX_CODES, require_at_most
from rig.picture import Picture, Region
from rig.processing.cache import digest
from rig.progress import UNWATCHED, Progress
from rig.store.documents import checksum

Sources = AnyPath | Sequence[AnyPath]
"""A session, or one picture for each code."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a scene.

    Attributes:
        psf: a bank, or one for each code; a session otherwise uses its measured banks, or predicts them.
        curve, bayer: for picture files, as in `read_picture`.
        crop: top, left, height and width.
        set_number, accept_suspect: for a session, which set, and whether to use flagged shots.
        focal_length_px: gives a point cloud its width in metres, where no session records the optics.
    """

    psf: Sources = ()
    curve: Curve | None = None
    bayer: str | None = None
    crop: Sequence[int] | None = None
    set_number: int | None = None
    accept_suspect: bool = False
    focal_length_px: float | None = None

    def __post_init__(self) -> None:
        require_at_most(len(_paths(self.psf)), MAX_CODES, "Codes of one scene")
        if self.focal_length_px is not None and not 0 < self.focal_length_px < math.inf:
            raise RigError(f"A focal length of {self.focal_length_px} px is not possible.")

    @property
    def region(self) -> Region | None:
        return Region(*self.crop) if self.crop else None


RECORDED = ("curve", "bayer", "crop", "accept_suspect")
"""What a result records of its `Reading`, so that its pictures can be read again."""


@dataclass(frozen=True)
class DepthInputs:
    """What `estimate_depth` takes, and where it came from. `source` tells this scene from any other."""

    pictures: list[Picture]
    banks: list[PsfBank]
    description: Description
    source: str
    checksums: dict[str, str]
    notes: tuple[str, ...] = ()


def depth_inputs(sources: Sources, reading: Reading, progress: Progress = UNWATCHED) -> DepthInputs:
    """Read one scene's pictures and PSF banks."""
    psf = _paths(reading.psf)
    banks = [load_bank(path) for path in psf]
    if session := session_folder(sources):
        from rig.processing.coded_sets import set_inputs

        inputs = set_inputs(session, banks, reading, progress)
    else:
        inputs = _file_inputs(_paths(sources), banks, reading)
    lens = {"focal_length_px": reading.focal_length_px} if reading.focal_length_px else None
    return replace(
        inputs,
        checksums=inputs.checksums | _checksums(psf, "psf "),
        description=inputs.description.model_copy(update=lens),
    )


def session_folder(sources: Sources) -> Path | None:
    """Return the folder that `sources` names, or None if they are pictures."""
    paths = _paths(sources)
    if not any(path.is_dir() for path in paths):
        return None
    if len(paths) > 1:
        raise RigError("Give one session, or the pictures of one scene.")
    return paths[0]


def _paths(sources: Sources) -> list[Path]:
    return [Path(sources)] if isinstance(sources, str | PathLike) else [Path(path) for path in sources]


def _checksums(paths: list[Path], prefix: str = "") -> dict[str, str]:
    return {
        f"{prefix}{number}: {printable_name(path)}": checksum(path) for number, path in enumerate(paths, 1)
    }


def _file_inputs(paths: list[Path], banks: list[PsfBank], reading: Reading) -> DepthInputs:
    for path in paths:
        if not path.exists():
            raise RigError(f"{path} does not exist.")
    if len(banks) != len(paths) or not paths:
        raise RigError(f"Each picture needs its PSF bank: give {len(paths)} with --psf, not {len(banks)}.")
    pictures = [
        read_picture(path, reading.curve, alone=len(paths) == 1, bayer=reading.bayer) for path in paths
    ]
    checksums = _checksums(paths)
    if len(set(checksums.values())) < len(paths):
        raise RigError("The same picture is given twice. Each code needs a shot of its own.")
    description = Description(
        name=printable_name(paths[0]), white_balance=pictures[0].white_balance or (1, 1, 1)
    )
    if region := reading.region:
        axis = np.subtract(description.axis(pictures[0].shape), region[:2])
        description = description.model_copy(update={"axis_px": tuple(axis.tolist())})
        pictures = [picture.crop(region) for picture in pictures]
    source = f"{description.name} ({digest(str(paths[0].resolve()))})"
    return DepthInputs(pictures, banks, description, source, checksums)
