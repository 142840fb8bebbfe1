"""Measured PSF banks, kept with the calibrations and copied into the sessions that can use them."""

import uuid
from collections.abc import Sequence
from pathlib import Path

from rig.atomic import replacing
from rig.depth.bank import PsfBank
from rig.errors import RigError
from rig.files.banks import load_bank, save_bank
from rig.geometry import PanelResponse
from rig.masks.grid import Grid
from rig.masks.light import RigModel
from rig.masks.wave import default_depths, predict_banks
from rig.progress import UNWATCHED, Progress
from rig.store.calibrations import Library
from rig.store.documents import Document, member, now, read_document, write_document
from rig.store.records import Conditions, Rows, SetRecord
from rig.store.sets import ShotSet

_FOLDER, _RECORD_FILE = "psf", "banks.json"
DEPENDS_ON = ("camera", "lens", "lcd", "frame_shape", "f_number", "focus_m", "mounting", "pupil_px")


class BanksRecord(Document):
    """What the banks beside this record were measured for: `bank-1.npz` is the first mask's."""

    grid: Grid
    masks: Rows
    conditions: Conditions

    def suits(self, record: SetRecord) -> bool:
        same_codes = self.grid == record.grid and set(record.masks) <= set(self.masks)
        return (
            same_codes
            and record.conditions is not None
            and not self.conditions.changes(record.conditions, DEPENDS_ON)
        )


def keep_banks(library: Library, record: BanksRecord, banks: Sequence[PsfBank]) -> None:
    _write(library.folder / _FOLDER / f"{now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}", record, banks)


def attach_banks(library: Library, shot_set: ShotSet) -> bool:
    """Copy in the newest banks measured for this set's codes and conditions; say whether it now has any."""
    destination = shot_set.folder / _FOLDER
    paths = (library.folder / _FOLDER).glob(f"[!.]*/{_RECORD_FILE}")
    records = {path.parent: read_document(path, BanksRecord) for path in paths}
    suitable = [folder for folder, record in records.items() if record.suits(shot_set.record)]
    if suitable and not destination.exists():
        newest = max(suitable, key=lambda folder: records[folder].created)
        _write(destination, records[newest], _read(newest, records[newest], records[newest].masks))
    return destination.exists()


def banks_for(shot_set: ShotSet, progress: Progress = UNWATCHED) -> tuple[list[PsfBank], str]:
    """Return a bank for each of a set's codes, measured if it has any or else predicted, and say which."""
    record, folder = shot_set.record, member(shot_set.folder, _FOLDER)
    if folder.exists():
        measured = read_document(member(folder, _RECORD_FILE), BanksRecord)
        if not measured.suits(record):
            raise RigError(
                f"The PSF banks in {folder} were measured for other codes or conditions; remove them."
            )
        return _read(folder, measured, record.masks), f"PSFs measured on {measured.created:%Y-%m-%d}."
    if record.conditions is None or not record.conditions.lcd:
        raise RigError("These pictures were not taken through the LCD, so pass their PSF bank with --psf.")
    if record.optics is None:
        raise RigError(
            "The focus distance was not recorded, so PSFs cannot be predicted. "
            "Make banks with `rig masks predict --focus-m` or `rig calibrate psf`, and pass them with --psf."
        )
    rig = RigModel(record.optics, record.response or PanelResponse())
    depths_m = default_depths(record.mask_set, record.optics, one_side=record.per_channel)
    banks = predict_banks(record.mask_set, rig, depths_m, progress)
    return banks, "PSFs predicted from the lens's settings. `rig calibrate psf` measures them."


def _write(folder: Path, record: BanksRecord, banks: Sequence[PsfBank]) -> None:
    with replacing(folder) as scratch:
        write_document(scratch / _RECORD_FILE, record)
        for number, bank in enumerate(banks, 1):
            save_bank(bank, scratch / f"bank-{number}.npz")


def _read(folder: Path, record: BanksRecord, masks: Rows) -> list[PsfBank]:
    return [load_bank(member(folder, f"bank-{record.masks.index(mask) + 1}.npz")) for mask in masks]
