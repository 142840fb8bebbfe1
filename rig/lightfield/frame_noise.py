"""The sensor's noise, measured on the combinations of frames that hold the least of the scene."""

from typing import NamedTuple

import numpy as np

from rig.arrays import Floats
from rig.lightfield.exposures import Exposures
from rig.picture import Region
from rig.restore.shrinkage import dct_matrix
from rig.restore.tiles import in_parallel

WINDOW_PX = 128
WINDOWS_ACROSS = 4
BRIGHTNESS_BANDS = 6
QUIET_SHARE = 0.3
# Relative to the brightest signal. Noise-free frames still carry the rounding of float32.
LEAST_NOISE = 1e-6

_BLOCK = 8
_FREQUENCY = np.add.outer(np.arange(_BLOCK), np.arange(_BLOCK))


class FrameNoise(NamedTuple):
    """A sample's variance is `floor + slope * signal`, by colour. `means` is each frame's, (colours, M)."""

    floor: Floats
    slope: Floats
    means: Floats

    @property
    def variances(self) -> Floats:
        """Each frame's variance at its mean signal, (colours, M)."""
        return self.floor[:, None] + self.slope[:, None] * np.maximum(self.means, 0)


def sample_windows(shape: tuple[int, int]) -> list[Region]:
    """Return equal, even-sized windows, spread over the picture, from which to take its statistics."""
    height, width = (min(side // 2 * 2, WINDOW_PX) for side in shape)
    tops, lefts = (
        np.linspace(0, side - size, min(round(side / size), WINDOWS_ACROSS)).astype(int) // 2 * 2
        for side, size in zip(shape, (height, width), strict=True)
    )
    return [Region(top, left, height, width) for top in tops.tolist() for left in lefts.tolist()]


def estimate_frame_noise(exposures: Exposures) -> FrameNoise:
    """Fit read noise and photon noise to the finest detail of the quietest blocks, by brightness."""
    mixes = [_emptiest_mixes(matrix, exposures.view_count) for matrix in exposures.system]
    transform = dct_matrix(_BLOCK)

    def measure(window: Region) -> list[tuple[int, Floats, Floats]]:
        pixels, clipped = exposures.read(window)
        found = []
        for colour, channel, (rows, cols) in exposures.sites():
            blocks, mix = _blocks(pixels[channel, :, rows, cols]), mixes[colour]
            means = blocks.mean(axis=(2, 3)).astype(float)
            energy = (transform @ np.tensordot(mix, blocks, 1) @ transform.T).astype(float) ** 2
            fine = energy[..., _FREQUENCY >= 8].mean(-1)
            coarse = energy[..., (_FREQUENCY >= 2) & (_FREQUENCY < 8)].mean(-1)
            # Blocks that are clipped, or blank in every frame, have lost their noise.
            spoilt = (abs(mix) > 1e-3) @ _blocks(clipped[channel, :, rows, cols]).any(axis=(2, 3))
            usable = ~spoilt & (blocks != blocks[..., :1, :1]).any(axis=(0, 2, 3))
            found.append((colour, means, np.stack([mix**2 @ np.maximum(means, 0), coarse, fine])[:, usable]))
        return found

    found = [item for items in in_parallel(measure, sample_windows(exposures.shape)) for item in items]
    brightest = max(abs(means).max() for _, means, _ in found) or 1.0
    fits, frame_means = [], []
    for colour in range(exposures.colours):
        means, samples = (np.hstack([item[part] for item in found if item[0] == colour]) for part in (1, 2))
        frame_means.append(means.mean(axis=1))
        fits.append(_fit(samples, (LEAST_NOISE * brightest) ** 2))
    floor, slope = np.transpose(fits)
    return FrameNoise(floor, slope, np.array(frame_means))


def _emptiest_mixes(system: Floats, views: int) -> Floats:
    """Return orthonormal weights for the frames, under which the views cancel wholly or nearly."""
    frames = len(system)
    # What all views share, and the leak, are far stronger than the differences between views.
    shared = system[:, :views].sum(axis=1, keepdims=True)
    directions, strengths, _ = np.linalg.svd(np.hstack([system, 30 * shared, 30 * system[:, views:]]))
    spare = frames - np.count_nonzero(strengths > 1e-6 * strengths[0])
    count = min(int(spare), 4) or int(np.clip(frames // 4, 1, 3))
    return directions.T[-count:].astype(np.float32)


def _blocks(planes: np.ndarray) -> np.ndarray:
    rows, cols = (side // _BLOCK for side in planes.shape[1:])
    cut = planes[:, : rows * _BLOCK, : cols * _BLOCK].reshape(len(planes), rows, _BLOCK, cols, _BLOCK)
    return cut.swapaxes(2, 3).reshape(len(planes), -1, _BLOCK, _BLOCK)


def _fit(samples: Floats, least: float) -> tuple[float, float]:
    """Return the floor and slope for blocks given as rows of signal, coarse energy and fine energy."""
    if not samples.size:
        return least, 0.0
    bands = np.array_split(
        samples[:, np.argsort(samples[0])], np.clip(samples.shape[1] // 40, 1, BRIGHTNESS_BANDS), 1
    )
    # Noise is independent between frequencies, so choosing by the coarse ones does not bias the fine ones.
    quiet = [band[:, np.argsort(band[1])[: 1 + int(QUIET_SHARE * band.shape[1])]] for band in bands]
    signal, _, variance = np.transpose([band.mean(axis=1) for band in quiet])
    variance = np.maximum(variance, least)
    # Try every share of photon noise, and keep the line of least relative error; bands that are
    # textured throughout lie above it and count for less.
    shares = np.linspace(0, 0.98, 50)[:, None]
    shapes = 1 - shares + shares * signal / (signal.mean() or 1)
    ratios = np.log(variance / shapes)
    levels = np.quantile(ratios, 0.4, axis=1)
    misfit = (np.log1p(((ratios - levels[:, None]) / 0.1) ** 2)).sum(axis=1) + shares[:, 0]
    share, level = shares[misfit.argmin(), 0], np.exp(levels[misfit.argmin()])
    return max(level * (1 - share), least), level * share / (signal.mean() or 1)
