"""Correcting and copying a depth result that is already stored."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

from rig.depth.estimate import correct_depth
from rig.depth.strokes import Stroke
from rig.errors import RigError
from rig.files.output import filling
from rig.folders import AnyPath
from rig.processing.cache import digest
from rig.processing.coded import RECORDED, Reading, Sources, depth_inputs
from rig.processing.depth import StoredDepth, save_depth
from rig.progress import UNWATCHED, Progress


def parameters_of(stored: StoredDepth) -> dict[str, Any]:
    return cast(dict[str, Any], stored.sidecar.made_with.get("parameters", {}))


def set_number_of(stored: StoredDepth) -> int | None:
    """Return the set that a result within a session was made from."""
    named = re.match(r"depth(\d+)-", stored.folder.name)
    return int(named[1]) if named else None


def with_strokes(
    stored: StoredDepth,
    sources: Sources,
    strokes: Sequence[Stroke],
    psf: Sequence[AnyPath] = (),
    progress: Progress = UNWATCHED,
) -> StoredDepth:
    """Store a corrected copy beside a result, given the `sources` and `psf` that it was made from."""
    choices = parameters_of(stored)
    recorded = {key: choices[key] for key in RECORDED if key in choices}
    lens_px = stored.sidecar.description.focal_length_px
    reading = Reading(psf=psf, set_number=set_number_of(stored), focal_length_px=lens_px, **recorded)
    inputs = depth_inputs(sources, reading, progress.part(0, 0.2))
    if inputs.checksums != stored.sidecar.made_with.get("checksums"):
        raise RigError("This depth came from other shots or PSF banks. Choose those, or estimate it again.")
    result = correct_depth(
        stored.load(), inputs.pictures, inputs.banks, strokes, progress=progress.part(0.2, 0.9)
    )
    choices = choices | {"strokes": [*choices.get("strokes", ()), *map(asdict, strokes)]}
    name = f"{stored.folder.name.split('-corrected-')[0]}-corrected-{digest(choices)[:8]}"
    return save_depth(result, inputs, stored.folder.with_name(name), choices, progress.part(0.9, 1))


def copy_depth(stored: StoredDepth, output: Path, progress: Progress = UNWATCHED) -> None:
    """Copy a result's maps, pictures and point cloud into a folder, replacing nothing else there."""
    if output.resolve() == stored.folder.resolve():
        raise RigError(f"{output} is what is being exported. Choose another folder.")
    files = [path for path in stored.folder.glob("[!.]*") if path.is_file()]
    with filling(output, "depth", f"another depth result ({digest(stored.sidecar.made_with)})") as scratch:
        for path in progress.track(files, "Copying"):
            shutil.copyfile(path, scratch / path.name)
