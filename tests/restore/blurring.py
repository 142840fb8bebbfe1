"""Blurred photographs, made without the product's own operators."""

from functools import cache

import numpy as np
from scipy import ndimage
from skimage import data


@cache
def photograph():
    return (data.astronaut()[20:240, 130:370] / 255).astype(np.float32)


def grey():
    return photograph().mean(2)


def _unit(taps):
    return taps / taps.sum()


def shake(size):
    """A hooked stroke, centred on its mass."""
    time = np.linspace(0, 1, 400)
    path = 0.55 * size * np.stack([time, 0.7 * np.sin(3.6 * time**1.5)])
    path += size // 2 - path.mean(1, keepdims=True)
    taps = np.histogram2d(*path, size, [(-0.5, size - 0.5)] * 2)[0]
    return _unit(ndimage.gaussian_filter(taps, 0.45))


_RADIUS = np.hypot(*np.mgrid[-4:5, -4:5])
KERNELS = {
    "gaussian": _unit(np.exp(-(_RADIUS**2) / 2)),
    "disc": _unit(1.0 * (_RADIUS <= 3)),
    "box": _unit(np.ones((5, 5))),
    "shake": shake(15),
}


def blurred(sharp, kernel, noise_std):
    """Return the truth and its blurred copy, cropped so that light comes in from beyond the border."""
    soft = ndimage.convolve(sharp, kernel if sharp.ndim == 2 else kernel[..., None])
    soft = soft + np.random.default_rng(0).normal(0, noise_std, soft.shape)
    inner = (slice(len(kernel) // 2, -(len(kernel) // 2)),) * 2
    return sharp[inner], soft[inner].astype(np.float32)


def psnr(estimate, truth):
    return -10 * np.log10(np.mean((estimate - truth) ** 2))
