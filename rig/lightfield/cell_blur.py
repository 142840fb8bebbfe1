"""The blur of a real rig's view: the image of one cell, as wide as the cell's share of the local disparity."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import fft

from rig.arrays import Floats, Integers

# Diffraction has faint tails; they are followed this far beyond the cell's geometric image.
TAIL_PX = 6


class CellOptics(NamedTuple):
    """`fill` is a cell's width over the spacing of cells. The rest is the blur that is left in focus."""

    fill: float
    diffraction_px: float  # from the centre of the pattern to its first dark line
    softness_px: float  # a Gaussian's standard deviation, for the lens and the sensor

    def response(self, disparity: Floats | float, frequency: Floats) -> Floats:
        """Return the transfer function along one axis, at frequencies in cycles per pixel.

        This is a slit's, defocused: the overlap of two copies of it, and the image of that overlap.
        """
        overlap = np.maximum(1 - self.diffraction_px * abs(frequency), 0)
        soft = np.exp(-2 * (np.pi * self.softness_px * frequency) ** 2)
        return overlap * soft * np.sinc(np.multiply.outer(self.fill * disparity, overlap * frequency))

    def taps(self, disparities: Floats) -> Floats:
        """Return the kernel along one axis for each disparity, as rows of one odd length that sum to one."""
        radius = int(self.fill * abs(disparities).max() / 2) + TAIL_PX
        lines = fft.irfft(self.response(disparities, fft.rfftfreq(8 * radius)))[
            :, np.arange(-radius, radius + 1)
        ]
        lines *= abs(np.arange(-radius, radius + 1)) <= self.fill * abs(disparities)[:, None] / 2 + TAIL_PX
        return (lines / lines.sum(axis=1, keepdims=True)).astype(np.float32)

    def kernel(self, disparity: float) -> Floats:
        line = self.taps(np.array([disparity]))[0]
        return np.outer(line, line)


class CellBlur:
    """Blurs (colours, views, height, width) planes by each pixel's row of the two tables of taps.

    `levels`, (views, height, width), rise towards the camera. Two pixels exchange light by the kernel of the
    nearer one: a blurred foreground spills over what is behind it, and a blurred background never does.
    """

    def __init__(self, levels: Integers, down: Floats, across: Floats) -> None:
        self._levels = np.ascontiguousarray(levels, np.uint16)
        self._down, self._across = (_outward(taps, levels) for taps in (down, across))
        self._scale = np.float32(1)
        self._scale = 1 / self.apply(np.ones((1, *levels.shape), np.float32))

    def apply(self, planes: Floats) -> Floats:
        across = _exchange(np.ascontiguousarray(planes), self._levels, self._across, 0, 1)
        return self._scale * _exchange(across, self._levels, self._down, 1, 0)

    def adjoint(self, planes: Floats) -> Floats:
        down = _exchange(self._scale * planes, self._levels, self._down, 1, 0)
        return _exchange(down, self._levels, self._across, 0, 1)


def _outward(taps: Floats, levels: Integers) -> Floats:
    """Return [distance, level], only as far as the levels in use reach."""
    outward = taps[:, taps.shape[1] // 2 :]
    reach = np.flatnonzero(outward[levels.min() : levels.max() + 1].any(axis=0))[-1]
    return outward[:, : reach + 1].T.copy()


@njit(cache=True, nogil=True, fastmath=True)
def _exchange(planes: Floats, levels: Integers, taps: Floats, down: int, right: int) -> Floats:
    """Blur along one axis. The weights are symmetric, so this is its own adjoint."""
    colours, views, height, width = planes.shape
    result, weights = np.zeros(planes.shape, np.float32), np.empty(width, np.float32)
    for view in range(views):
        for y in range(height):
            for distance in range(len(taps)):
                other, skip = y + distance * down, distance * right
                if other >= height or skip >= width:
                    break
                here, there, table = levels[view, y], levels[view, other, skip:], taps[distance]
                for x in range(width - skip):
                    weights[x] = table[max(here[x], there[x])]
                for colour in range(colours):
                    source, target = planes[colour, view, other, skip:], result[colour, view, y]
                    for x in range(width - skip):
                        target[x] += weights[x] * source[x]
                    if distance:
                        source, target = planes[colour, view, y], result[colour, view, other, skip:]
                        for x in range(width - skip):
                            target[x] += weights[x] * source[x]
    return result
