"""Kernels beyond the ends of a bank, which catch a blur that is wider than any in it.

Such a blur can pass for a narrow one on a faint texture. Enlarged copies of the widest kernels fit it better.
"""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from rig.arrays import Floats
from rig.depth.cues import Cues, kernel_radius_px, measure_cues
from rig.depth.occlusion import binned_kernels
from rig.depth.shots import Shots
from rig.progress import UNWATCHED, Progress

SCALES = (1.2, 1.6)
DISTANT_SCALES = np.array([0.2, 0.45, 0.7, 1, 1.3, 1.55, 1.8, 2.05, 2.3, 2.6, 2.9, 3.2])
DISTANT_RADIUS_PX = 6  # of the widest, once shrunk
LEAST_DISTANT_NOISE = 0.002  # an enlarged kernel is only roughly right


class Decoys(NamedTuple):
    """How many decoys come before the bank's depths, and how many after."""

    before: int
    after: int


def cues_with_decoys(shots: Shots, progress: Progress = UNWATCHED) -> tuple[Cues, Decoys]:
    radii = kernel_radius_px(shots.kernels).max((1, 2))
    kernels = np.pad(shots.kernels, [(0, 0)] * 3 + [(shots.kernels.shape[-1] // 3 + 2,) * 2] * 2)
    before, after = (
        [_enlarged(kernels[end], scale) for scale in SCALES if radii[end] > max(radii.max() / 2, 1.5)]
        for end in (0, -1)
    )
    cues = measure_cues(replace(shots, kernels=np.array([*before[::-1], *kernels, *after])), progress)
    rank = np.pad(np.linspace(-1, 1, len(kernels)), (len(before), len(after)), "edge")
    is_decoy = np.pad(np.zeros(len(kernels)), (len(before), len(after)), constant_values=1)
    traits = np.column_stack([cues.traits, rank, is_decoy]).astype(np.float32)
    return cues._replace(traits=traits), Decoys(len(before), len(after))


def with_distant_decoys(shots: Shots) -> Shots:
    """Return the first picture, small and grey. Its bank is the widest kernel at `DISTANT_SCALES`."""
    radii = kernel_radius_px(shots.kernels[:, 0])
    widest = radii.max(1).argmax()
    blurred = np.flatnonzero(radii[widest] >= 0.7 * radii.max())  # not the pinholes
    factor = max(round(radii.max() * DISTANT_SCALES[-1] / DISTANT_RADIUS_PX), 2)
    kernel = np.pad(shots.kernels[widest, 0, blurred].mean(0), round(1.1 * shots.kernels.shape[-1]))
    kernels = np.array([binned_kernels(_enlarged(kernel, scale), factor) for scale in DISTANT_SCALES])

    planes, size = shots.colour_planes(), [max(round(side / factor), 2) for side in shots.shape[::-1]]
    channels = (0, 1, 1, 2) if shots.pattern else range(len(planes))
    small = [
        cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
        for plane, channel in zip(planes, channels, strict=True)
        if channel in blurred
    ]
    samples = np.mean(small, axis=0)[None, None]
    usable, grey = np.ones(samples.shape, bool), np.ones((1, 1), np.float32)
    noise = max(shots.noise / factor, LEAST_DISTANT_NOISE)
    return Shots(samples, usable, None, kernels[:, None, None], DISTANT_SCALES, grey, noise, shots.unit)


def _enlarged(kernels: Floats, scale: float) -> Floats:
    """Return (..., K, K) kernels as they would be further from focus. Pinholes stay as they are."""
    places = np.arange(kernels.shape[-1]) - kernels.shape[-1] // 2
    spread = np.maximum(1 - np.abs(places[:, None] / scale - places), 0)
    enlarged = spread @ kernels @ spread.T
    enlarged /= enlarged.sum((-2, -1), keepdims=True)
    return np.where(kernel_radius_px(kernels)[..., None, None] > 1, enlarged, kernels).astype(np.float32)
