"""A session's coded shots and their PSF banks."""

from pathlib import Path

import numpy as np

from rig.calibrate.psf_store import banks_for
from rig.depth.bank import PsfBank
from rig.errors import RigError
from rig.masks.schemes import Scheme
from rig.processing.channels import merge_banks, merge_pictures
from rig.processing.coded import DepthInputs, Reading
from rig.processing.sets import describe_set, inputs_digest, sets_of_kind
from rig.progress import Progress
from rig.store.inputs import coded_pictures, flat_calibration, transmissions
from rig.store.records import Shot
from rig.store.session import Session


def coded_set_numbers(folder: Path, set_number: int | None) -> list[int]:
    return [shot_set.number for shot_set in sets_of_kind(Session.open(folder), "coded", set_number)]


def set_inputs(folder: Path, banks: list[PsfBank], reading: Reading, progress: Progress) -> DepthInputs:
    """Read one coded set. Without `banks`, it gets those measured for it, or else predicted ones."""
    session = Session.open(folder)
    shot_set, *others = sets_of_kind(session, "coded", reading.set_number)
    if others:
        raise RigError(f"{folder} holds {1 + len(others)} coded sets. Choose one with --set.")
    record, region = shot_set.record, reading.region
    if banks and len(banks) not in (len(record.masks), 1 if record.per_channel else None):
        raise RigError(
            f"Set {shot_set.number} has {len(record.masks)} codes, so give that many banks with --psf."
        )
    pictures, notes = coded_pictures(
        shot_set, region=region, accept_suspect=reading.accept_suspect, progress=progress.part(0, 0.5)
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
