"""Fill what was not seen, around a tile and in its holes, with what the blur could have put there.

Anything else would hold detail that the kernel cannot pass, and its inverse would ring far into the picture.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from rig.arrays import Flags, Floats, Integers
from rig.lightfield.spectra import Shape, Spectra, half, mix, natural, observed, transfer
from rig.progress import Progress
from rig.restore.operators import Spectrum, apply_spectrum
from rig.restore.solvers import conjugate_gradient

HOLE_ITERATIONS = 20
# Modes whose noise is within this factor share one extrapolator.
NOISE_CLASS = 16.0


class Filler:
    """Works in place on padded (colours, views, height, width) samples, with zeros between a mosaic's."""

    def __init__(self, spectra: Spectra, kernel: Floats) -> None:
        self._spectra, self._kernel = spectra, kernel
        self._extrapolator = lru_cache(48)(self._build_extrapolator)

    def extend(self, data: Floats, inside: tuple[slice, slice]) -> None:
        """Replace the padding by its expected value, given what is inside."""
        spectra = self._spectra
        for colour, views in enumerate(data):
            modes = mix(spectra.modes.T, views)
            noise = spectra.colour_noise[colour] * spectra.mode_noise / spectra.colours[colour, colour]
            classes = np.rint(np.log(noise) / np.log(NOISE_CLASS))
            lattice = colour % 2 if spectra.pattern else 0
            for noise_class in np.unique(classes):
                planes = modes[classes == noise_class]
                for axis, part in enumerate(inside):
                    gap, precision, solve = self._extrapolator(
                        data.shape[2:], axis, part.start, part.stop, lattice, noise_class
                    )
                    facing = planes.swapaxes(1, 2) if axis else planes
                    pull = fft.ifft(fft.rfft2(facing) * precision, axis=1, overwrite_x=True)[:, gap]
                    facing[:, gap] -= fft.irfft((solve @ pull.T).T, facing.shape[2])
                modes[classes == noise_class] = planes
            views[:] = mix(spectra.modes, modes)

    def _build_extrapolator(
        self, shape: Shape, axis: int, start: int, stop: int, colour: int, noise_class: float
    ) -> tuple[Integers, Floats, Spectrum]:
        """For each frequency along a border, the unknown rows solve one small Toeplitz system."""
        power = observed(
            self._spectra.pattern,
            colour,
            transfer(self._kernel, shape),
            natural(self._spectra.pattern, shape),
        )
        precision = 1 / (half(power.T if axis else power) + np.float32(NOISE_CLASS**noise_class))
        gap = np.arange(stop, start + len(precision)) % len(precision)
        coupling = fft.ifft(precision.astype(float), axis=0).T[:, gap[:, None] - gap]
        return gap, np.ascontiguousarray(precision), np.linalg.inv(coupling).astype(np.complex64)

    def patch(self, data: Floats, holes: Flags, progress: Progress) -> None:
        """Smooth the guesses in the holes. The first steps remove what would ring, and keep the brightness."""
        for colour in np.flatnonzero(holes.any(axis=(1, 2, 3))):
            progress.check()
            self._patch_colour(colour, data[colour], holes[colour])

    def _patch_colour(self, colour: int, views: Floats, holes: Flags) -> None:
        spectra, shape = self._spectra, views.shape[1:]
        precision = 1 / spectra.total_power(
            colour, transfer(self._kernel, shape), natural(spectra.pattern, shape)
        )

        def pull(planes: Floats) -> Floats:
            return holes * mix(spectra.modes, apply_spectrum(mix(spectra.modes.T, planes), precision))

        views -= conjugate_gradient(pull, pull(views), np.zeros_like(views), HOLE_ITERATIONS)
