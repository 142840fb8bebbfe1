"""The all-in-focus image: one solve through all the layers at once.

Steps that fit the pictures alternate with ever gentler denoising (half-quadratic splitting). Where the
layered model cannot be trusted, at depth edges and wherever it fits badly, the samples count for less.
"""

import cv2
import numpy as np
from scipy import fft

from rig.arrays import Flags, Floats
from rig.depth.cues import kernel_radius_px
from rig.depth.layered import LayeredCamera, with_surroundings
from rig.depth.shots import Shots
from rig.progress import UNWATCHED, Progress
from rig.restore.operators import crop, fast_shape, kernel_spectrum
from rig.restore.shrinkage import shrink
from rig.restore.solvers import conjugate_gradient
from rig.restore.tiles import Tile, in_parallel, split

TILE_SIDE = 360
ROUNDS, STEPS = 6, 2
FIRST_DENOISING = 0.12  # of white
LAST_DENOISING = 4  # times the noise
PULL = 0.1  # how firmly a fit stays with the denoised scene
CHROMA_FREEDOM = 0.3  # the variance of a change in colour, against that of one in brightness
MODEL_ERROR = 0.002  # of white: what even a good kernel gets wrong
# Demosaicking and JPEG add errors that do not show as white noise.
DEVELOPED_PULL, DEVELOPED_ERROR = 0.25, 0.006
ERROR_PER_LEVEL = 0.008  # of white, for each step of depth that varies nearby
MISFIT_WEIGHT = 5
SNAP = 0.25  # a level this near a calibrated one is taken for it, which saves a layer


def sharpen(shots: Shots, levels: Floats, progress: Progress = UNWATCHED) -> Floats:
    """Return the (channels, H, W) scene, given each pixel's fractional index into the bank."""
    image = np.empty((shots.kernels.shape[2], *shots.shape), np.float32)

    def solve(tile: Tile) -> None:
        image[:, *tile.inner.slices] = _solve(shots.crop(tile.outer), levels[tile.outer.slices], progress)[
            :, *tile.core
        ]

    in_parallel(solve, split(shots.shape, TILE_SIDE, reach_px(shots)), progress, "Sharpening")
    return image


def resharpen(shots: Shots, levels: Floats, picture: Floats, changed: Flags, progress: Progress) -> Floats:
    """Return a copy of the (H, W, 3) all-in-focus picture, solved again where the depth has changed."""
    picture, reach = picture.copy(), reach_px(shots)

    def solve(tile: Tile) -> None:
        fresh = shots.as_picture(_solve(shots.crop(tile.outer), levels[tile.outer.slices], progress))
        distance = cv2.distanceTransform((~changed[tile.outer.slices]).view(np.uint8), cv2.DIST_L2, 3)
        share = np.clip(2 - 2 * distance / reach, 0, 1)[tile.core][..., None]
        picture[tile.inner.slices] += share * (fresh[tile.core] - picture[tile.inner.slices])

    tiles = [tile for tile in split(shots.shape, TILE_SIDE // 2, reach) if changed[tile.outer.slices].any()]
    in_parallel(solve, tiles, progress, "Sharpening")
    return picture


def reach_px(shots: Shots) -> int:
    """Return how far around a region the pictures matter to it, as an even number."""
    return 2 * int(1.2 * kernel_radius_px(shots.kernels).max() + 4)


def _solve(shots: Shots, levels: Floats, progress: Progress) -> Floats:
    wide, border = with_surroundings(shots)
    levels = np.where(np.abs(levels - np.rint(levels)) < SNAP, np.rint(levels), levels)
    levels = np.pad(levels, [(border, border + side % 2) for side in shots.shape], "edge")
    fitter, scene = _Fitter(wide, levels, progress), wide.demosaicked().mean(0)
    pull, error = (PULL, MODEL_ERROR) if shots.pattern else (DEVELOPED_PULL, DEVELOPED_ERROR)
    noise = float(np.hypot(shots.noise, error))
    mean, square = (cv2.GaussianBlur(levels**power, (0, 0), 4) for power in (1, 2))
    doubt = noise**2 + ERROR_PER_LEVEL**2 * np.maximum(square - mean**2, 0)
    misfit = np.zeros_like(doubt)
    for strength in np.geomspace(
        max(FIRST_DENOISING, LAST_DENOISING * noise), LAST_DENOISING * noise, ROUNDS
    ):
        slack = (doubt + MISFIT_WEIGHT * misfit) * np.float32(pull / strength**2)
        fitted, misses = fitter.fit(scene, slack)
        misfit = np.maximum(cv2.blur((misses**2).mean((0, 1)), (15, 15)) - noise**2, 0)
        components = shrink(np.tensordot(fitter.basis.T, fitted, 1), np.full((1, 1, 1), strength**2), step=4)
        scene = np.tensordot(fitter.basis, components, 1)
    return crop(scene, shots.shape, border)


class _Fitter:
    """Moves a scene towards what the pictures show.

    It solves for a push at each sample, not for the scene: that system is smaller, and one convolution
    nearly inverts it, so two conjugate-gradient steps do the work of twenty.
    """

    def __init__(self, shots: Shots, levels: Floats, progress: Progress) -> None:
        self.basis = shots.colours / np.linalg.norm(shots.colours, axis=0)
        variances = np.where(np.arange(len(self.basis)) == 0, 1, CHROMA_FREEDOM)
        self._freedom = (self.basis * variances @ self.basis.T).astype(np.float32)
        self._camera, self._progress = LayeredCamera(levels, shots.kernels, shots.pattern), progress
        cover = self._camera.forward(np.ones((len(self.basis), *shots.shape), np.float32))
        self._samples = shots.samples * cover
        self._seen = (shots.usable & (cover > 0.3)).astype(np.float32)

        self._shape = fast_shape(shots.shape)
        shares = np.bincount(np.rint(levels).astype(int).ravel()) / np.float32(levels.size)
        spectra = {
            level: kernel_spectrum(shots.kernels[level].mean(1), self._shape) for level in shares.nonzero()[0]
        }
        power = sum(np.float32(shares[level]) * np.abs(each[:, None]) ** 2 for level, each in spectra.items())
        if shots.pattern:
            # How alike two samples' colours are, on average, by the parity of their distance.
            alike = (1 - CHROMA_FREEDOM) / 3 + CHROMA_FREEDOM * np.array([[1, 0], [0, 0.5]], np.float32)
            power = fft.rfft2(
                fft.irfft2(power, self._shape) * np.tile(alike, np.array(self._shape) // 2)
            ).real
        self._power = np.maximum(power, 0)

    def fit(self, scene: Floats, slack: Floats) -> tuple[Floats, Floats]:
        """Return the moved scene and what it still misses. The more `slack`, the less a sample counts."""
        least, usual = slack.min(), self._power.mean()
        gain, scale = 1 / (self._power + least), self._seen * np.sqrt((least + usual) / (slack + usual))

        def system(pushes: Floats) -> Floats:
            self._progress.check()
            if not pushes.any():
                return pushes
            return self._seen * self._camera.forward(self._change(pushes)) + slack * pushes

        def precondition(misses: Floats) -> Floats:
            return scale * crop(
                fft.irfft2(fft.rfft2(scale * misses, self._shape) * gain, self._shape), slack.shape, 0
            )

        misses = self._seen * (self._samples - self._camera.forward(scene))
        pushes = conjugate_gradient(system, misses, np.zeros_like(misses), STEPS, precondition)
        return scene + self._change(pushes), slack * pushes

    def _change(self, pushes: Floats) -> Floats:
        return np.tensordot(self._freedom, self._camera.adjoint(pushes), 1)
