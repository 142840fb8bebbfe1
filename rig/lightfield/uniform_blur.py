"""The data step for one kernel: exact, in the Fourier domain, for each mode of the noise."""

from functools import lru_cache

import numpy as np
from scipy import fft

from rig.arrays import Floats
from rig.lightfield.spectra import Spectra, half, mix, natural, sampled, transfer
from rig.restore.operators import apply_spectrum


class UniformBlur:
    """Holds what all tiles share. Planes are (colours, views, height, width), padded, and wrap around.

    An estimate's error is taken to have `error` times the scene's `natural` spectrum, or its `residual` one.
    """

    def __init__(self, spectra: Spectra, kernel: Floats) -> None:
        self._spectra = spectra
        self._response = lru_cache(8)(lambda shape: transfer(kernel, shape))
        self._wiener = lru_cache(16)(
            lambda shape, residual: spectra.mosaic_wiener(
                self._response(shape), natural(spectra.pattern, shape, residual)
            )
        )

    def correction(self, estimate: Floats, data: Floats, error: float, residual: bool) -> Floats:
        """Return the Wiener estimate of what must be added to the estimate."""
        spectra, shape = self._spectra, data.shape[2:]
        response, scene = half(self._response(shape)), error * half(natural(spectra.pattern, shape, residual))
        misfit = data - apply_spectrum(estimate, response) if estimate.any() else data
        back = scene * response.conj()
        if spectra.pattern:
            weighed = self.weigh(misfit * sampled(spectra.pattern, shape), error, residual)
            return apply_spectrum(mix(spectra.colours, weighed), back)
        return self._filter_modes(misfit, error, residual, spectra.colours.diagonal()[:, None, None] * back)

    def weigh(self, samples: Floats, error: float, residual: bool) -> Floats:
        """Divide samples by their covariance, which is the blurred error's plus the noise's."""
        spectra, shape = self._spectra, samples.shape[2:]
        if spectra.pattern is None:
            return self._filter_modes(samples, error, residual, np.ones(len(samples), np.float32))
        modes = self._wiener(shape, residual).solve(
            mix(spectra.modes.T, samples.sum(axis=0)), spectra.mode_noise / error
        )
        return sampled(spectra.pattern, shape) * mix(spectra.modes / error, modes)

    def _filter_modes(self, samples: Floats, error: float, residual: bool, filters: np.ndarray) -> Floats:
        spectra, shape = self._spectra, samples.shape[2:]
        scene, result = error * natural(None, shape, residual), np.empty_like(samples)
        for colour, views in enumerate(samples):
            spectrum = fft.rfft2(mix(spectra.modes.T, views))
            spectrum *= 1 / spectra.total_power(colour, self._response(shape), scene)
            spectrum *= filters[colour]
            result[colour] = mix(spectra.modes, fft.irfft2(spectrum, shape, overwrite_x=True))
        return result
