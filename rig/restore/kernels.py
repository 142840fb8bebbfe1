"""Blur kernels of simple shapes, and the geometry of any kernel. All are odd, square and sum to one."""

import cv2
import numpy as np

from rig.arrays import Floats


def _offsets(size: int) -> Floats:
    return np.arange(size, dtype=float) - size // 2


def normalised(taps: Floats) -> Floats:
    return (taps / taps.sum()).astype(np.float32)


def no_blur() -> Floats:
    return np.ones((1, 1), np.float32)


def gaussian_kernel(variance: float, size: int) -> Floats:
    line = np.exp(-(_offsets(size) ** 2) / (2 * variance))
    return normalised(np.outer(line, line))


def box_kernel(width: float, size: int) -> Floats:
    """Each tap is the share of its pixel that a square of this width covers."""
    line = np.clip(width / 2 + 0.5 - abs(_offsets(size)), 0, 1)
    return normalised(np.outer(line, line))


def disc_kernel(radius: float, size: int) -> Floats:
    """Each tap is the share of its pixel that the disc covers."""
    strips = 16
    across = _offsets(size)[:, None] + (np.arange(strips) + 0.5) / strips - 0.5
    half_chord = np.sqrt(np.maximum(radius**2 - across**2, 0))
    down = _offsets(size)[:, None, None]
    covered = np.minimum(down + 0.5, half_chord) - np.maximum(down - 0.5, -half_chord)
    return normalised(np.maximum(covered, 0).sum(-1))


def centroid(kernel: Floats) -> Floats:
    """Return the centre of mass, in taps down and across from the middle."""
    offsets = _offsets(len(kernel))
    return np.array([kernel.sum(1) @ offsets, kernel.sum(0) @ offsets]) / kernel.sum()


def centred(kernel: Floats, size: int | None = None) -> Floats:
    """Move the centre of mass to the middle tap, by whole taps so that nothing is smeared.

    The result is just large enough, or has the given `size`. A lopsided kernel that only fits that size off
    centre is left off centre.
    """
    middle = np.rint(centroid(kernel)).astype(int) + len(kernel) // 2
    occupied = np.argwhere(kernel > 0)
    first, last = occupied.min(0), occupied.max(0)
    reach = int(max(*(middle - first), *(last - middle))) if size is None else size // 2
    middle = np.where(last - first <= 2 * reach, np.clip(middle, last - reach, first + reach), middle)
    window = np.pad(kernel, reach)[middle[0] :, middle[1] :]
    return normalised(window[: 2 * reach + 1, : 2 * reach + 1])


def magnified(kernel: Floats, factor: float, size: int) -> Floats:
    """Resample to a grid `factor` times finer."""
    tent = np.maximum(0, 1 - abs(_offsets(size)[:, None] / factor - _offsets(len(kernel))))
    return normalised(tent @ kernel @ tent.T)


def without_specks(kernel: Floats) -> Floats:
    """Drop faint haze and small islands, which are a fit's noise rather than part of the blur."""
    around = np.ones((3, 3), np.uint8)
    islands = cv2.connectedComponents((kernel > 0.03 * kernel.max()).astype(np.uint8))[1]
    masses = np.bincount(islands.ravel(), kernel.ravel())
    masses[0] = 0
    kept = (masses >= min(0.04, masses.max()))[islands]
    return normalised(kernel * cv2.dilate(kept.astype(np.uint8), around))


def variance(kernel: Floats) -> float:
    """Return the spread about the centre of mass in square pixels, as the mean of the two axes."""
    profiles = np.stack([kernel.sum(1), kernel.sum(0)])
    return float(np.sum(profiles * (_offsets(len(kernel)) - centroid(kernel)[:, None]) ** 2) / 2)
