"""Find the blur of the views, and whether one kernel can stand for all depths."""

from typing import Literal

import cv2
import numpy as np

from rig import bayer
from rig.arrays import Flags, Floats
from rig.lightfield.cell_blur import CellOptics
from rig.lightfield.demultiplex import Demultiplexer
from rig.lightfield.disparity import Disparity
from rig.picture import Region
from rig.progress import Progress
from rig.restore.blind import estimate_kernel
from rig.restore.patches import informative_regions

Blur = Literal["auto", "uniform", "depth"]

WINDOW_PX = 768
SOFTNESS_PX = 0.35


def estimate_blur(
    demultiplexer: Demultiplexer, disparity: Disparity, choice: Blur, size: int | None, progress: Progress
) -> Floats | CellOptics:
    exposures = demultiplexer.exposures
    if choice == "depth" or (choice == "auto" and exposures.cell_fill):
        return CellOptics(exposures.cell_fill or 1.0, exposures.diffraction_px, SOFTNESS_PX)
    window = _richest_window(demultiplexer)
    brightness, guessed, noise_std = _brightness(demultiplexer, window)
    return estimate_kernel(brightness, noise_std, size, progress, clipped=guessed)


def _richest_window(demultiplexer: Demultiplexer) -> Region:
    exposures = demultiplexer.exposures
    if max(exposures.shape) <= WINDOW_PX:
        return Region(0, 0, *exposures.shape)
    frame = exposures.frames[exposures.matrix[0].sum(axis=1).argmax()]
    channel = frame.pixels.shape[2] // 2
    # Every second row and column holds one colour, even in a mosaic.
    small, clipped = (np.ascontiguousarray(part[::2, ::2, channel]) for part in (frame.pixels, frame.clipped))
    top, left, height, width = informative_regions(
        small / np.float32(abs(small).max() or 1), clipped, WINDOW_PX // 2, 1
    )[0]
    return Region(2 * top, 2 * left, 2 * height - 2, 2 * width - 2)


def _brightness(demultiplexer: Demultiplexer, window: Region) -> tuple[Floats, Flags, Floats]:
    """Return each view's (views, H, W) brightness, where that is a guess, and the noise in each view."""
    planes, known, _ = demultiplexer.separate(window)
    planes /= np.float32(demultiplexer.brightness)
    variances = demultiplexer.covariance.diagonal(0, 1, 2) / demultiplexer.brightness**2
    pattern = demultiplexer.exposures.pattern
    if pattern is None:
        return planes.mean(axis=0), ~known.all(axis=0), np.sqrt(variances.sum(axis=0)) / len(planes)
    # Interpolation would add its own blur. The samples are kept as they are, less their colour, which is smooth.
    means = abs(planes).mean(axis=(1, 2, 3))
    balance = means.mean() / np.maximum(means, 0.2 * means.max() + 1e-30)
    brightness = []
    for view in planes.transpose(1, 2, 3, 0) * balance:
        chroma = cv2.GaussianBlur(view - view.mean(axis=2, keepdims=True), (0, 0), 1.0)
        brightness.append(bayer.mosaic(view - chroma, pattern))
    return np.array(brightness), ~known[0], np.sqrt((balance**2 * (0.25, 0.5, 0.25)) @ variances)
