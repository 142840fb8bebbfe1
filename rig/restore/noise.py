"""The level of white noise in a picture, measured where the scene has least to add."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rig.arrays import Flags, Floats
from rig.errors import RigError

MAX_PATCHES = 24_000
BRIGHTNESS_BANDS = 5
QUIET_SHARE = 0.15


def estimate_noise(pixels: Floats, clipped: Flags | None = None, mosaic: bool = False) -> float:
    """Return the standard deviation of the noise in an (H, W) or (H, W, channels) picture, in its units.

    Patches are split into principal components. The strong components choose the quietest patches and the
    weak ones measure them; noise is independent between the two, so the choice does not bias the measure.
    Where noise grows with brightness, the result is that of the middle tones.
    """
    patches = _patches(np.atleast_3d(pixels), None if clipped is None else np.atleast_3d(clipped), mosaic)
    if len(patches) < 8:
        return 0.0
    brightness = patches.mean(1)
    patches -= brightness[:, None]
    # Components found on one half are measured on the other: their own half would flatter them.
    first, second = np.array_split(patches, 2)
    energies = np.concatenate([first @ _components(second), second @ _components(first)]) ** 2
    weak = energies.shape[1] // 4
    # Component 0 is the mean that was removed. The strongest few are smooth shading, which does no harm.
    measure, texture = energies[:, 1 : 1 + weak].mean(1), energies[:, 1 + weak : -3].mean(1)
    bands = np.array_split(np.argsort(brightness), BRIGHTNESS_BANDS if len(patches) > 2000 else 1)
    quietest = [band[np.argsort(texture[band])[: max(8, int(QUIET_SHARE * len(band)))]] for band in bands]
    variances = np.array([measure[chosen].mean() for chosen in quietest])
    # A band far above the quietest one holds texture throughout.
    return float(np.sqrt(np.median(variances[variances <= 4 * variances.min()])))


def _patches(pixels: Floats, clipped: Flags | None, mosaic: bool) -> Floats:
    height, width, channels = pixels.shape
    side, stride = (8 if channels == 1 else 5), (2 if mosaic else 1)
    if min(height, width) < 2 * side:
        raise RigError(f"A {width} x {height} picture is too small to measure its noise; use a larger one.")
    rows, cols = (height - side) // stride + 1, (width - side) // stride + 1
    places = np.sort(
        np.random.default_rng(0).choice(rows * cols, min(rows * cols, MAX_PATCHES), replace=False)
    )
    corners = places // cols * stride, places % cols * stride
    patches = sliding_window_view(pixels, (side, side), (0, 1))[corners].astype(float)
    # Blank areas (borders, burnt-out skies) hold no noise to measure.
    usable = np.isfinite(patches).all((1, 2, 3)) & (patches != patches[..., :1, :1]).any((1, 2, 3))
    if clipped is not None:
        usable &= ~sliding_window_view(clipped, (side, side), (0, 1))[corners].any((1, 2, 3))
    return patches[usable].reshape(-1, channels * side**2)


def _components(patches: Floats) -> Floats:
    """Return principal directions as columns, weakest first, with strong edges given no extra say."""
    energy = (patches**2).sum(1, keepdims=True)
    balanced = patches / np.sqrt(energy + np.median(energy))
    return np.linalg.eigh(balanced.T @ balanced)[1]
