"""NumPy's NPY files, for arrays that may be larger than memory."""

from pathlib import Path

import numpy as np

from rig.files.containers import refusing_damage
from rig.progress import UNWATCHED, Progress


def map_array(path: Path) -> np.ndarray:
    """Map a file read-only, which neither allocates nor unpickles."""
    with refusing_damage(str(path)):
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))


def save_views(path: Path, array: np.ndarray, progress: Progress = UNWATCHED) -> None:
    """Write a [row, col, ...] array a view at a time, so that it can be cancelled."""
    header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for place in progress.track(list(np.ndindex(array.shape[:2])), "Writing views"):
            file.write(np.ascontiguousarray(array[place]).data)
