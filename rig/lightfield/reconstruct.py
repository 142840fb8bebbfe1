"""From multiplexed exposures to a light field."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from rig.arrays import Floats
from rig.lightfield.exposures import Exposures
from rig.lightfield.field import LightField
from rig.progress import UNWATCHED, Progress

Method = Literal["best", "paper"]
Blur = Literal["auto", "uniform", "depth"]
Arrays = Mapping[str, np.ndarray]
Remember = Callable[[str, Mapping[str, Any], Callable[[], Arrays]], Arrays]
Allocate = Callable[[tuple[int, ...]], Floats]


def reconstruct(
    exposures: Exposures,
    *,
    method: Method = "best",
    deblur: bool = True,
    kernel_size: int | None = None,
    blur: Blur = "auto",
    remember: Remember = lambda stage, parameters, compute: compute(),
    allocate: Allocate = lambda shape: np.empty(shape, np.float32),
    progress: Progress = UNWATCHED,
) -> LightField:
    """Recover the views."""
    frames = np.stack([frame.demosaicked() for frame in exposures.frames])
    views = allocate((*exposures.grid, *frames.shape[1:]))
    for colour in progress.track(range(frames.shape[-1]), "Separating the views"):
        matrix = exposures.matrix[colour % len(exposures.matrix)]
        count = matrix.shape[1]
        if not matrix.any(axis=1).all():
            matrix = np.column_stack([matrix, np.ones(len(matrix))])
        solved = np.tensordot(np.linalg.pinv(matrix)[:count], frames[..., colour], 1)
        views[..., colour] = solved.reshape(views.shape[:-1])
    clipped = np.any([frame.clipped.any(axis=-1) for frame in exposures.frames], axis=0)
    valid = np.broadcast_to(~clipped, views.shape[:-1])
    return LightField(views, valid, baseline_ratio=exposures.baseline_ratio)
