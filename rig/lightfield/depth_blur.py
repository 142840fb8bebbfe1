"""The data step when each pixel has the blur of its own depth."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from rig.arrays import Floats
from rig.lightfield.cell_blur import CellBlur, CellOptics
from rig.lightfield.spectra import Spectra, half, mix, natural, sampled, transfer
from rig.lightfield.uniform_blur import UniformBlur
from rig.progress import Progress
from rig.restore.operators import apply_spectrum, central_taps
from rig.restore.solvers import conjugate_gradient

# The first pass has the whole scene to explain, and the later ones only what is left.
FIRST_ITERATIONS = 8
LATER_ITERATIONS = 4

Correction = Callable[[Floats, Floats, float, bool], Floats]


def typical_kernel(optics: CellOptics, disparities: Floats, shares: Floats) -> Floats:
    """Return a kernel that passes the mean power of those at these disparities, and so has no zeros."""
    lines = np.array([np.convolve(line, optics.common()) for line in optics.defocus(disparities)])
    size = lines.shape[1]
    powers = abs(fft.fft(lines, 2 * size)) ** 2
    mean = (powers.T * (0.9 * shares + 0.1 / len(shares))) @ powers
    kernel = central_taps(fft.ifft2(np.sqrt(mean)).real, size)
    return (kernel / kernel.sum()).astype(np.float32)


def depth_correction(
    spectra: Spectra, optics: CellOptics, defocus: CellBlur, typical: UniformBlur, progress: Progress
) -> Correction:
    """Return what `UniformBlur.correction` is for one kernel, for a tile with this defocus.

    It solves the same equations by conjugate gradients, with the typical kernel's as the preconditioner.
    """
    shape = defocus.shape
    sites = sampled(spectra.pattern, shape)
    common = half(transfer(np.outer(optics.common(), optics.common()), shape)).real.copy()
    noise = spectra.colour_noise[:, None, None] * ((spectra.modes * spectra.mode_noise) @ spectra.modes.T)
    colours = spectra.colours if spectra.pattern else np.diag(spectra.colours.diagonal())

    def correction(estimate: Floats, data: Floats, error: float, residual: bool) -> Floats:
        scene = error * half(natural(spectra.pattern, shape, residual))

        def explain(weighed: Floats, response: Floats) -> Floats:
            return apply_spectrum(mix(colours, defocus.adjoint(weighed)), scene * response)

        def covariance(weighed: Floats) -> Floats:
            progress.check()
            if not weighed.any():
                return np.zeros_like(weighed)
            result = defocus.apply(explain(weighed, common**2))
            result += (noise @ weighed.reshape(*weighed.shape[:2], -1)).reshape(weighed.shape)
            result *= sites
            return result

        misfit = data - sites * defocus.apply(apply_spectrum(estimate, common)) if estimate.any() else data
        weighed = conjugate_gradient(
            covariance,
            misfit,
            np.zeros_like(misfit),
            LATER_ITERATIONS if residual else FIRST_ITERATIONS,
            lambda samples: typical.weigh(samples, error, residual),
        )
        return explain(weighed, common)

    return correction
