"""The blur of a real rig's view: the image of one cell, whose width follows the local disparity."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import fft

from rig.arrays import Floats, Integers

# A box that is sampled without aliasing spills this far beyond its edge.
SPILL_PX = 2
DIFFRACTION_TAIL_PX = 6


class CellOptics(NamedTuple):
    """A view's kernel is the `common` one convolved with the `defocus` at its depth, along each axis."""

    fill: float  # a cell's width over the spacing of cells
    diffraction_px: float  # from the centre of a cell's diffraction pattern to its first dark line
    softness_px: float  # a Gaussian's standard deviation, for the lens and the sensor

    def common(self) -> Floats:
        """Return the taps, along one axis, of the blur that is left in focus."""
        radius = DIFFRACTION_TAIL_PX + int(self.diffraction_px)
        frequency = fft.rfftfreq(8 * radius)
        response = self._overlap(frequency) * np.exp(-2 * (np.pi * self.softness_px * frequency) ** 2)
        line = fft.irfft(response)[np.arange(-radius, radius + 1)]
        return (line / line.sum()).astype(np.float32)

    def defocus(self, disparities: Floats) -> Floats:
        """Return a row of taps for each disparity: a box, narrowed for fine detail as a slit's image is."""
        widths = self.fill * abs(disparities)[:, None]
        radius = int(widths.max() / 2) + SPILL_PX
        frequency, offsets = fft.rfftfreq(8 * radius), np.arange(-radius, radius + 1)
        lines = fft.irfft(np.sinc(widths * self._overlap(frequency) * frequency))[:, offsets]
        lines *= abs(offsets) <= widths / 2 + SPILL_PX
        return (lines / lines.sum(axis=1, keepdims=True)).astype(np.float32)

    def kernel(self, disparity: float, baseline_ratio: float = 1.0) -> Floats:
        down, across = self.defocus(disparity * np.array([baseline_ratio, 1]))
        return np.outer(np.convolve(down, self.common()), np.convolve(across, self.common()))

    def _overlap(self, frequency: Floats) -> Floats:
        """Each frequency is formed by the overlap of the cell with a shifted copy of itself."""
        return np.maximum(1 - self.diffraction_px * frequency, 0)


class CellBlur:
    """Blurs (colours, views, height, width) planes by each pixel's row of the two tables of taps.

    `levels`, (views, height, width), rise towards the camera. Two pixels exchange light by the kernel of the
    nearer one: a blurred foreground spills over what is behind it, and a blurred background never does.
    """

    def __init__(self, levels: Integers, down: Floats, across: Floats) -> None:
        self.shape = levels.shape[1:]
        self._levels = np.ascontiguousarray(levels, np.uint16)
        self._down, self._across = (_outward(taps, levels) for taps in (down, across))
        self._scale: Floats = np.ones(1, np.float32)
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
