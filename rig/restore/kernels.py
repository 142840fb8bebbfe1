"""Blur kernels of simple shapes, and the geometry of any kernel. All are odd, square and sum to one."""

import numpy as np

from rig.arrays import Floats


def _offsets(size: int) -> Floats:
    return np.arange(size, dtype=float) - size // 2


def normalised(taps: Floats) -> Floats:
    return (taps / taps.sum()).astype(np.float32)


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
