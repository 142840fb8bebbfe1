"""Imported sessions of the two-card scene."""

import numpy as np
import tifffile

from rig.masks.sets import paper_set
from rig.processing.importing import import_pictures
from rig.processing.pairing import pair_pictures
from tests.files.samples import two_cards

VIEWS, DISPARITY = two_cards()
MATRIX = paper_set()


def multiplexed(matrix=MATRIX, views=VIEWS):
    frames = np.tensordot(matrix, views.reshape(-1, *views.shape[2:]), 1)
    return (frames + np.random.default_rng(0).normal(0, 1e-4, frames.shape)).astype(np.float32)


def save_set(folder, frames=None, matrix=MATRIX):
    """Write `shot5.tif` onwards, whose natural order is not the alphabet's, and return the mask file."""
    folder.mkdir(exist_ok=True)
    for number, frame in enumerate(multiplexed(matrix) if frames is None else frames, 5):
        tifffile.imwrite(folder / f"shot{number}.tif", frame, photometric="rgb" if frame.ndim == 3 else None)
    np.savetxt(folder / "masks.csv", matrix, delimiter=",")
    return folder / "masks.csv"


def imported(folder, name="session", matrix=MATRIX, frames=None, **options):
    masks = save_set(folder / f"{name} pictures", frames, matrix)
    return import_pictures(pair_pictures(masks.parent, masks), folder / name, **options)
