"""The pictures and PSF banks of one scene, from a session or from files."""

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
from rig.masks.schemes import Scheme
from rig.picture import Picture, Region
from rig.processing.cache import digest
from rig.processing.channels import merge_banks, merge_pictures
from rig.processing.sets import describe_set, inputs_digest, sets_of_kind
from rig.progress import UNWATCHED, Progress
from rig.store.documents import checksum
from rig.store.inputs import coded_pictures, flat_calibration, transmissions
from rig.store.records import Shot
from rig.store.session import Session
from rig.store.sets import ShotSet

Sources = Session | AnyPath | Sequence[AnyPath]


@dataclass(frozen=True)
class DepthInputs:
    """What `estimate_depth` takes, and where it came from. `source` tells this scene from any other."""

    pictures: list[Picture]
    banks: list[PsfBank]
    description: Description
    source: str
    checksums: dict[str, str]
    notes: tuple[str, ...] = ()


def depth_inputs(
    sources: Sources,
    *,
    psf: Sequence[AnyPath] = (),
    curve: Curve | None = None,
    bayer: str | None = None,
    crop: Sequence[int] | None = None,
    set_number: int | None = None,
    accept_suspect: bool = False,
    focal_length_px: float | None = None,
    progress: Progress = UNWATCHED,
) -> DepthInputs:
    """Read one scene's pictures and PSF banks.

    `psf` holds a bank for each code; a session otherwise uses its measured banks, or predicts them.
    `crop` is top, left, height and width. `focal_length_px` gives a point cloud its width and height
    in metres, where no session records the optics.
    """
    if focal_length_px is not None and not 0 < focal_length_px < np.inf:
        raise RigError(f"A focal length of {focal_length_px} px is not possible.")
    banks, region = [load_bank(Path(path)) for path in psf], Region(*crop) if crop else None
    if session := session_of(sources):
        sets = sets_of_kind(session, "coded", set_number)
        if len(sets) > 1:
            raise RigError(f"{session.folder} holds {len(sets)} coded sets. Choose one with --set.")
        inputs = _from_set(session, sets[0], banks, region, accept_suspect, progress)
    else:
        inputs = _from_files(_paths(sources), banks, region, curve, bayer)
    checksums = {
        f"psf {number}: {printable_name(Path(path))}": checksum(Path(path))
        for number, path in enumerate(psf, 1)
    }
    lens = {"focal_length_px": focal_length_px} if focal_length_px else None
    return replace(
        inputs, checksums=inputs.checksums | checksums, description=inputs.description.model_copy(update=lens)
    )


def _paths(sources: Sources) -> list[Path]:
    if isinstance(sources, Session):
        return [sources.folder]
    return [Path(sources)] if isinstance(sources, str | PathLike) else [Path(path) for path in sources]


def session_of(sources: Sources) -> Session | None:
    paths = _paths(sources)
    if not any(path.is_dir() for path in paths):
        return None
    if len(paths) > 1:
        raise RigError("Give one session, or the pictures of one scene.")
    return Session.open(paths[0])


def _from_files(
    paths: list[Path], banks: list[PsfBank], region: Region | None, curve: Curve | None, bayer: str | None
) -> DepthInputs:
    if len(banks) != len(paths) or not paths:
        raise RigError(f"Each picture needs its PSF bank: give {len(paths)} with --psf, not {len(banks)}.")
    pictures = [read_picture(path, curve, alone=len(paths) == 1, bayer=bayer) for path in paths]
    checksums = {f"{number}: {printable_name(path)}": checksum(path) for number, path in enumerate(paths, 1)}
    if len(set(checksums.values())) < len(paths):
        raise RigError("The same picture is given twice. Each code needs a shot of its own.")
    description = Description(
        name=printable_name(paths[0]), white_balance=pictures[0].white_balance or (1, 1, 1)
    )
    if region:
        axis = np.subtract(description.axis(pictures[0].shape), region[:2])
        description = description.model_copy(update={"axis_px": tuple(axis.tolist())})
        pictures = [picture.crop(region) for picture in pictures]
    source = f"{description.name} ({digest(str(paths[0].resolve()))})"
    return DepthInputs(pictures, banks, description, source, checksums)


def _from_set(
    session: Session,
    shot_set: ShotSet,
    banks: list[PsfBank],
    region: Region | None,
    accept_suspect: bool,
    progress: Progress,
) -> DepthInputs:
    from rig.calibrate.psf_store import banks_for

    record = shot_set.record
    if banks and len(banks) not in (len(record.masks), 1 if record.per_channel else None):
        raise RigError(
            f"Set {shot_set.number} has {len(record.masks)} codes, so give that many banks with --psf."
        )
    pictures, notes = coded_pictures(
        shot_set, region=region, accept_suspect=accept_suspect, progress=progress.part(0, 0.5)
    )
    if not banks:
        banks, origin = banks_for(shot_set, progress.part(0.5, 1))
        notes.append(origin)
    if record.per_channel:
        channels = Scheme.PER_CHANNEL.channels
        assert channels
        light = transmissions(
            record, [Shot(mask=mask) for mask in range(len(pictures))], record.response
        ).sum(axis=2)
        pictures = [merge_pictures(pictures, channels, np.broadcast_to(light, (3, len(pictures))))]
        banks = banks if len(banks) == 1 else [merge_banks(banks, channels)]
    calibration = flat_calibration(shot_set)
    flat = calibration and calibration.record.flat
    description = describe_set(
        session, shot_set, region, flat.white_balance if flat else pictures[0].white_balance
    )
    source = f"another set of shots ({inputs_digest(shot_set)})"
    checksums = {shot.file: shot.sha256 for shot in record.shots}
    return DepthInputs(pictures, banks, description, source, checksums, tuple(notes))
