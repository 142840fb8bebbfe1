"""Blind deconvolution at one scale: alternate the posterior of the sharp scene with a fit of the kernel.

The scene is strong edges plus weak texture. Only the edges are reconstructed; the texture, blurred, counts
as noise whose spectrum and local strength are known. Pixels are in units of their root-mean-square gradient.
"""

from collections.abc import Iterator
from types import SimpleNamespace

import cv2
import numpy as np
from scipy import fft

from rig.arrays import Floats
from rig.restore import operators as op
from rig.restore.kernels import normalised
from rig.restore.patches import Patches
from rig.restore.solvers import fit_kernel
from rig.restore.unseen import fill_unseen, pad_unseen

O = SimpleNamespace(  # noqa: E741
    hi=2.0,
    mid=0.45,
    lo=0.1,
    it=10,
    nl=3.0,
    nr=0.1,
    nw=2.0,
    nc=1.0,
    gls=0.04,
    l1=0.03,
    l1f=0.02,
    ridge=0.003,
    n=10,
    kap=2.7,
    t0=300,
    rob=0.3,
    sm=0,
    eps=0.05,
    fit=60,
    tol=0.01,
)


def refine_kernel(patches: Patches, kernel: Floats, finest: bool) -> Iterator[Floats]:
    """Yield ever better kernels, counting ever weaker edges."""
    size = len(kernel)
    unit = float(np.sqrt(np.mean(op.gradient(patches.pixels) ** 2)))
    if unit == 0:
        return
    noise = (patches.noise_std / unit) ** 2
    centred = patches.pixels - patches.pixels.mean((1, 2), keepdims=True)
    blurred, unseen = pad_unseen(centred / unit, patches.clipped, size // 2 + 2)
    guard = np.ones((size // 5 * 2 + 1,) * 2, np.uint8)
    trusted = np.stack([cv2.dilate(plane.astype(np.uint8), guard) == 0 for plane in unseen]).astype(
        np.float32
    )
    if not trusted.any():
        return
    for index, edge_cost in enumerate(np.geomspace(O.hi, O.lo if finest else O.mid, O.it).tolist()):
        spectrum = op.kernel_spectrum(kernel, blurred.shape)
        blurred = fill_unseen(blurred, unseen, abs(spectrum) ** 2, 0.01 + noise, 4 if index else 12)
        observed = fft.rfft2(blurred)
        scene, precision = _edge_posterior(
            observed, spectrum, edge_cost * max(1 - 2 * noise, 0.1) + O.nl * noise, noise
        )
        kernel = _next_kernel(
            kernel, observed, scene, noise / precision, noise, trusted, O.l1f if finest else O.l1
        )
        yield kernel


def _edge_posterior(
    observed: op.Spectrum, spectrum: op.Spectrum, edge_cost: float, noise: float
) -> tuple[op.Spectrum, Floats]:
    """Return the spectrum of the scene's mean and its precision, under a sparse prior on gradients."""
    shape = observed.shape[-2], 2 * observed.shape[-1] - 2
    power, roughness, matched = abs(spectrum) ** 2, op.gradient_power(shape), spectrum.conj() * observed
    loosest = edge_cost / O.t0 + O.nr * noise
    scene = matched * (1 / (power + 0.3 * loosest * roughness))
    for threshold in np.geomspace(O.t0, O.t0 / O.kap ** (O.n - 1), O.n).tolist():
        stiffness = edge_cost / threshold + O.nr * noise
        slopes = op.gradient(fft.irfft2(scene, shape))
        slopes *= slopes[0] ** 2 + slopes[1] ** 2 > threshold
        precision = power + stiffness * roughness
        scene = (matched + stiffness * fft.rfft2(op.gradient_adjoint(slopes))) * (1 / precision)
    return scene, precision


def _next_kernel(kernel, observed, scene, variance, noise, trusted, l1):
    size, shape = len(kernel), trusted.shape[-2:]
    spectrum, roughness = op.kernel_spectrum(kernel, shape), op.gradient_power(shape)
    power = abs(spectrum) ** 2
    whitening = np.sqrt(roughness / (power + O.gls + O.nw * noise * roughness))
    residual = fft.irfft2((observed - spectrum * scene) * whitening, shape) * trusted
    local = np.stack(
        [
            cv2.blur(a**2, (7, 7)) / (cv2.blur(b, (7, 7)) + 1e-3)
            for a, b in zip(residual, trusted, strict=True)
        ]
    )
    weights = trusted / (local + O.rob * np.mean(residual**2) + 1e-12)
    curvature = (abs(scene) ** 2).sum(0) * whitening**2
    pull = (scene.conj() * fft.rfft2(residual * weights / weights.mean())).sum(0) * whitening
    cross = op.central_taps(fft.irfft2(curvature * spectrum + pull, shape), size)
    nearby = cv2.GaussianBlur(kernel, (0, 0), 1, borderType=cv2.BORDER_CONSTANT)
    cross -= l1 * fft.irfft2(curvature * power, shape)[0, 0] * O.eps / (nearby / nearby.max() + O.eps)
    curvature += O.nc * trusted.size * variance * whitening**2
    curvature += O.sm * curvature.mean() * roughness
    auto = op.central_taps(fft.irfft2(curvature, shape), 2 * size - 1)
    fitted = fit_kernel(auto, cross, O.ridge * auto.max(), kernel, unit_sum=False, iterations=O.fit)
    return normalised(fitted) if fitted.any() else kernel
