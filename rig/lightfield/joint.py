"""Denoise, demosaic and deblur all views together.

Each pass corrects the estimate by the data, under the noise that demultiplexing left, and then shrinks patches
that follow the scene through the views, each coefficient by the uncertainty that the correction left in it.
"""

import numpy as np

from rig.arrays import Flags, Floats, Integers
from rig.lightfield.borders import Filler
from rig.lightfield.cell_blur import CellOptics
from rig.lightfield.demultiplex import Demultiplexer, valid_pixels
from rig.lightfield.depth_blur import DepthKernels, depth_correction
from rig.lightfield.spectra import measure_spectra, mix, natural, sampled, transfer
from rig.lightfield.uniform_blur import UniformBlur
from rig.lightfield.viewpoints import disparity_in_view, view_offsets
from rig.picture import Region
from rig.progress import Progress
from rig.restore import operators
from rig.restore.shrinkage import Alignment, dct_matrix, patch_noise, shrink_views
from rig.restore.shrinkage_blocks import SIDE

# The error that each pass expects, in multiples of the scene's strength.
ERROR_LEVELS = (3.0, 0.5, 0.3, 0.2, 0.1)
THRESHOLD = 0.6  # of the variance; repeated passes need less than a single one
MOMENTUM = 0.5
PATCH_STEP_PX = 4
# From one alignment to the next, the outermost view moves this far, unless that makes too many.
ALIGNMENT_STEP_PX = 0.125
MOST_ALIGNMENTS = 160
_TABLE_SHAPE = (32, 32)


class Restorer:
    """Restores any region of the views; `margin_px` around what is kept makes tiles agree."""

    def __init__(self, demultiplexer: Demultiplexer, blur: Floats | CellOptics, disparity: Floats) -> None:
        """`blur` is the one kernel of all views, or the optics that give each depth its own."""
        self._demultiplexer, self._disparity = demultiplexer, disparity
        exposures = demultiplexer.exposures
        self._offsets = view_offsets(exposures.grid, exposures.baseline_ratio)
        sparse = disparity[::4, ::4]
        far, near = np.percentile(sparse, [0.1, 99.9]).tolist()
        self._step = max(
            ALIGNMENT_STEP_PX / max(float(abs(self._offsets).max()), 0.5), (near - far) / MOST_ALIGNMENTS
        )
        self._ladder = np.arange(round(far / self._step), round(near / self._step) + 1)
        self._shifts = -self._step * self._ladder[:, None, None] * self._offsets
        if isinstance(blur, CellOptics):
            shares = np.bincount(self._levels(sparse).ravel(), minlength=len(self._ladder)) / sparse.size
            self._depths: DepthKernels | None = DepthKernels(
                blur, self._step * self._ladder, shares, exposures.baseline_ratio
            )
            kernel = self._depths.typical
        else:
            self._depths, kernel = None, _trimmed(blur)
        self._spectra = measure_spectra(demultiplexer, kernel)
        self._uniform, self._filler = UniformBlur(self._spectra, kernel), Filler(self._spectra, kernel)
        self._noise = self._patch_variances(kernel)
        self._radius = len(kernel) // 2
        self.margin_px: int = 12 + 2 * self._radius + min(int(abs(self._shifts).max()), 32)

    def _levels(self, disparity: Floats) -> Integers:
        return (np.clip(np.rint(disparity / self._step), *self._ladder[[0, -1]]) - self._ladder[0]).astype(
            np.int32
        )

    def _mode_variances(self, kernel: Floats) -> Floats:
        spectra, response = self._spectra, transfer(kernel, _TABLE_SHAPE)
        left = [
            spectra.uncertainty(response, error * natural(spectra.pattern, _TABLE_SHAPE, index > 0))
            for index, error in enumerate(ERROR_LEVELS)
        ]
        return patch_noise(np.array(left), _TABLE_SHAPE[1]).transpose(3, 4, 2, 0, 1)

    def _patch_variances(self, kernel: Floats) -> Floats:
        """Return each pass's variances for `shrink_views`: (passes, colour axes, alignments, views, 8, 8)."""
        spectra, (rows, columns) = self._spectra, self._demultiplexer.exposures.grid
        by_mode = self._mode_variances(kernel)
        angular = np.kron(dct_matrix(rows), dct_matrix(columns))
        frequency = np.pi * np.arange(SIDE) / SIDE
        tables = []
        for level, (down, right) in enumerate(self._shifts.transpose(0, 2, 1)):
            if self._depths and level % 4 == 0:
                by_mode = self._mode_variances(self._depths.at(min(level + 2, len(self._ladder) - 1)))
            # Shifting turns each view's phase, which spreads a mode of the noise over the angular transform.
            turns = (
                frequency[:, None, None] * down
                + np.multiply.outer([1, -1], frequency[:, None] * right)[:, None]
            )
            parts = np.concatenate([np.cos(turns), np.sin(turns)]).astype(np.float32)
            spread = sum(((angular * part[..., None, :]) @ spectra.modes) ** 2 for part in parts) / 2
            tables.append(spread @ by_mode.reshape(SIDE, SIDE, len(angular), -1))
        shaped = np.reshape(tables, (len(tables), *by_mode.shape))
        return np.ascontiguousarray(shaped.transpose(4, 5, 0, 3, 1, 2))

    def restore(self, region: Region, progress: Progress) -> tuple[Floats, Flags]:
        """Return the region's (colours, views, height, width) planes, and where each view is valid."""
        spectra, exposures = self._spectra, self._demultiplexer.exposures
        planes, known, level = self._demultiplexer.separate(region)
        planes /= np.float32(spectra.unit)
        means = planes.mean(axis=(2, 3), keepdims=True)
        border = 4 + self._radius + self._radius % 2
        data = operators.pad(planes - means, border)
        shape = data.shape[2:]
        inside = Region(border, border, region.height, region.width).slices
        around = [(part.start, side - part.stop) for part, side in zip(inside, shape, strict=True)]
        sites = sampled(spectra.pattern, shape)
        data *= sites
        self._filler.extend(data, inside)
        if not known.all():
            self._filler.patch(data, np.pad(~known, [(0, 0), (0, 0), *around]) & (sites > 0))

        disparity = np.pad(self._disparity[region.slices], around, "edge")
        alignment = Alignment(exposures.grid, self._shifts, self._levels(disparity))
        correction = self._uniform.correction
        if self._depths:
            levels = np.array(
                [self._levels(disparity_in_view(disparity, *offset)) for offset in self._offsets]
            )
            correction = depth_correction(spectra, self._depths, self._uniform, levels, data)
        level = np.pad(level, around, "edge")
        estimate = previous = np.zeros_like(data)
        for index, noise in enumerate(self._noise):
            progress.check()
            ahead = estimate if index < 2 else estimate + np.float32(MOMENTUM) * (estimate - previous)
            corrected = ahead + correction(ahead, data, ERROR_LEVELS[index], index > 0)
            last = index == len(self._noise) - 1
            # The lattice of patches moves with each pass, and stays put between tiles.
            start = (border - region.top + index, border - region.left + 2 * index + index // 2)
            shrunk = shrink_views(
                mix(spectra.colour_axes, corrected),
                noise if last else THRESHOLD * noise,
                alignment,
                mix(spectra.colour_axes, estimate) if last else None,
                level=level,
                step=PATCH_STEP_PX,
                start=start,
            )
            previous, estimate = estimate, mix(spectra.colour_axes.T, shrunk)
        restored = (estimate[..., *inside] + means) * np.float32(spectra.unit)
        return restored, valid_pixels(known, self._radius + 2)


def _trimmed(kernel: Floats) -> Floats:
    """Drop empty outer rings, which would only widen the margins."""
    while len(kernel) > 1 and abs(kernel[1:-1, 1:-1]).sum() > 0.9995 * abs(kernel).sum():
        kernel = kernel[1:-1, 1:-1]
    return kernel / kernel.sum()
