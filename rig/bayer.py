"""Bayer mosaics. A pattern such as "GBRG" names the top-left 2 x 2 block, row by row."""

import cv2
import numpy as np

from rig.arrays import Floats, Integers

PATTERNS = ("RGGB", "GRBG", "GBRG", "BGGR")
SITES = ((0, 0), (0, 1), (1, 0), (1, 1))


def site_colours(pattern: str, shape: tuple[int, ...]) -> Integers:
    """Return each pixel's colour: 0 red, 1 green, 2 blue."""
    block = np.array(["RGB".index(letter) for letter in pattern], np.uint8).reshape(2, 2)
    return np.tile(block, ((shape[0] + 1) // 2, (shape[1] + 1) // 2))[: shape[0], : shape[1]]


def mosaic(rgb: Floats, pattern: str) -> Floats:
    """Keep the one colour that each pixel of the sensor sees: (H, W, 3) to (H, W)."""
    samples = np.empty(rgb.shape[:2], rgb.dtype)
    for (row, col), letter in zip(SITES, pattern, strict=True):
        samples[row::2, col::2] = rgb[row::2, col::2, "RGB".index(letter)]
    return samples


def demosaic(samples: Floats, pattern: str) -> Floats:
    """Interpolate (H, W) to (H, W, 3) bilinearly: linear, signed, and each colour on its own."""
    colours = site_colours(pattern, samples.shape)
    around = np.outer([0.5, 1, 0.5], [0.5, 1, 0.5])
    beside = np.array([[0, 0.25, 0], [0.25, 1, 0.25], [0, 0.25, 0]])
    bands = [
        cv2.filter2D(np.where(colours == colour, samples, 0).astype(np.float32), -1, taps)
        for colour, taps in enumerate((around, beside, around))
    ]
    return np.stack(bands, axis=-1)
