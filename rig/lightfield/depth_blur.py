"""The data step when each pixel has the blur of its own depth."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy import fft

from rig.arrays import Floats, Integers
from rig.lightfield.cell_blur import CellBlur, CellOptics
from rig.lightfield.spectra import Spectra, half, mix, natural, sampled
from rig.lightfield.uniform_blur import UniformBlur
from rig.restore.operators import apply_spectrum, central_taps
from rig.restore.solvers import conjugate_gradient

ITERATIONS = 4
# Where the kernel changes, this share of the local contrast is put down to the model's error.
OUTLINE_ERROR = 0.3

Correction = Callable[[Floats, Floats, float, bool], Floats]


class DepthKernels:
    """The kernels for a ladder of disparities, of which the scene has these `shares`."""

    def __init__(
        self, optics: CellOptics, disparities: Floats, shares: Floats, baseline_ratio: float
    ) -> None:
        self.down, self.across = optics.taps(baseline_ratio * disparities), optics.taps(disparities)
        self.widths = optics.fill * disparities
        size = max(self.down.shape[1], self.across.shape[1])
        down, across = (abs(fft.fft(taps, 2 * size)) ** 2 for taps in (self.down, self.across))
        power = (down.T * (0.9 * shares + 0.1 / len(shares))) @ across
        self.typical: Floats = central_taps(fft.ifft2(np.sqrt(power)).real, size).astype(np.float32)
        """A kernel that passes the mean of their power, and so has none of their zeros."""
        self.typical /= self.typical.sum()

    def at(self, level: int) -> Floats:
        return np.outer(self.down[level], self.across[level])


def depth_correction(
    spectra: Spectra, kernels: DepthKernels, typical: UniformBlur, levels: Integers, data: Floats
) -> Correction:
    """Return what `UniformBlur.correction` is for one kernel, for a tile with these (views, H, W) levels.

    It solves the same equations by conjugate gradients, with the typical kernel's as the preconditioner.
    """
    shape = data.shape[2:]
    blur, sites = CellBlur(levels, kernels.down, kernels.across), sampled(spectra.pattern, shape)
    view_noise = (spectra.modes * spectra.mode_noise) @ spectra.modes.T
    colours = spectra.colours if spectra.pattern else np.diag(spectra.colours.diagonal())
    outlines = np.array(
        [
            _outline_variance(data[:, view], sites[:, 0], kernels.widths[levels[view]])
            for view in range(len(levels))
        ]
    )

    def correction(estimate: Floats, data: Floats, error: float, residual: bool) -> Floats:
        scene = error * half(natural(spectra.pattern, shape, residual))

        def explain(weighed: Floats) -> Floats:
            return apply_spectrum(mix(colours, blur.adjoint(weighed)), scene)

        def covariance(weighed: Floats) -> Floats:
            noise = spectra.colour_noise[:, None, None] * view_noise @ weighed.reshape(*weighed.shape[:2], -1)
            return sites * (blur.apply(explain(weighed)) + noise.reshape(weighed.shape) + outlines * weighed)

        misfit = sites * (data - blur.apply(estimate))
        return explain(
            conjugate_gradient(
                covariance,
                misfit,
                np.zeros_like(misfit),
                ITERATIONS,
                lambda samples: typical.weigh(samples, error, residual),
            )
        )

    return correction


def _outline_variance(samples: Floats, sites: Floats, widths: Floats) -> Floats:
    picture = cv2.blur(samples.sum(axis=0) / len(samples), (2, 2)) / sites.mean()
    contrast = cv2.blur(picture**2, (5, 5)) - cv2.blur(picture, (5, 5)) ** 2
    jump = cv2.morphologyEx(widths.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((OW, OW), np.uint8))
    return (OUTLINE_ERROR * np.clip(jump / 2, 0, 1) + FLOOR) ** 2 * np.maximum(contrast, 0)


OW = 5
FLOOR = 0.02
