"""What deconvolving at each depth leaves behind, summed over small cells.

At the right depth the residual is noise and the edges are clean; at a wrong one the residual holds the
frequencies that the kernel cannot pass, and the edges ring. Three Gaussian priors, from trusting to wary,
see this at different frequencies and contrasts.
"""

from functools import partial
from itertools import product
from typing import NamedTuple

import cv2
import numba
import numpy as np
from scipy import fft

from rig.arrays import Floats, Integers
from rig.depth import wiener
from rig.depth.network import LOG_UNIT
from rig.depth.shots import Shots
from rig.progress import UNWATCHED, Progress
from rig.restore.operators import Spectrum
from rig.restore.tiles import in_parallel

CELL = 4
PRIORS = ((2e-4, 1, 5e-4), (4e-3, 2, 3e-3), (2e-2, 1, 3e-2))  # the arguments of `Blur.wiener`
FILTER_SIDE = 128
TILE_CORE = 256
DEPTHS_HELD = 45
MARGIN = 32
FADE = 16
SCENE_MEASURES, RESIDUAL_MEASURES = 6, 3
MEASURES = len(PRIORS) * (SCENE_MEASURES + RESIDUAL_MEASURES) + 2  # the two are of colour


class Cues(NamedTuple):
    """The network's input.

    Attributes:
        measures: (depths, h, w, MEASURES) log energies over the noise's, in steps of 1 / LOG_UNIT.
        traits: (depths, n), what each depth's kernels and filters are like.
        context: (h, w, n), what holds whatever the depth.
    """

    measures: Integers
    traits: Floats
    context: Floats


def measure_cues(shots: Shots, progress: Progress = UNWATCHED) -> Cues:
    cells = [-(-side // CELL) for side in shots.shape]
    # Equal tiles, no larger than they need be, with sides that transform quickly.
    core = [
        max(-(-side // (32 * -(-side // TILE_CORE))) * 32, FILTER_SIDE - 2 * MARGIN) for side in shots.shape
    ]
    tile = core[0] + 2 * MARGIN, core[1] + 2 * MARGIN
    depths, residuals = len(shots.kernels), len(shots.samples) * shots.samples.shape[1]
    measures, traits = np.empty((depths, *cells, MEASURES), np.int16), []
    corners = list(product(range(0, shots.shape[0], core[0]), range(0, shots.shape[1], core[1])))

    def measure(filters_by_depth: dict[int, Spectrum], corner: tuple[int, int]) -> None:
        observed = wiener.observe(faded_tile(shots, corner, tile), shots.pattern)
        top, left = corner[0] // CELL, corner[1] // CELL
        for depth, filters in filters_by_depth.items():
            progress.check()
            out = measures[depth, top : top + core[0] // CELL, left : left + core[1] // CELL]
            packed = fft.ifft2(wiener.apply(filters, observed), overwrite_x=True)
            planes = [part for pair in packed for part in (pair.real, pair.imag)]
            out[:] = _log_energies(planes, residuals, len(shots.colours) - 1, *out.shape[:2])

    # The filters grow with the square of the number of pictures, so only some depths' are held at a time.
    batch = max(2, DEPTHS_HELD // residuals**2)
    for first in range(0, depths, batch):
        part = progress.part(first / depths, min(first + batch, depths) / depths)
        designs = in_parallel(
            lambda each: _design(shots, each, tile), shots.kernels[first : first + batch], part
        )
        traits += [design[1] for design in designs]
        held = {depth: design[0] for depth, design in enumerate(designs, first)}
        in_parallel(partial(measure, held), corners, part, "Trying each depth")
    rank = np.linspace(-1, 1, depths)
    return Cues(measures, np.column_stack([traits, rank]).astype(np.float32), _context(shots, cells))


def kernel_radius_px(kernels: Floats) -> Floats:
    """Return the root-mean-square radius of (..., K, K) kernels, ignoring faint halos."""
    weights = kernels**2 / (kernels**2).sum((-2, -1), keepdims=True)
    places = np.arange(kernels.shape[-1])
    profiles = np.stack([weights.sum(-1), weights.sum(-2)])
    return np.sqrt(np.maximum(profiles @ places**2 - (profiles @ places) ** 2, 0).sum(0))


def _design(shots: Shots, kernels: Floats, tile: tuple[int, int]) -> tuple[Spectrum, list[float]]:
    """Return one depth's filters, two real outputs to each complex one, and its traits."""
    blur = wiener.Blur(kernels, shots.colours, shots.pattern, (FILTER_SIDE, FILTER_SIDE))
    outputs, chroma, traits = [], list[Spectrum](), []
    for prior in PRIORS:
        scene, residual, log_determinant = blur.wiener(*prior)
        outputs += [scene[0], *residual]
        chroma = chroma or list(scene[1:])
        noise_gains = [np.vdot(each, each).real / FILTER_SIDE**2 for each in (scene[0], residual)]
        noise_gains[1] /= len(residual)
        traits += [log_determinant, *np.log(noise_gains)]
    radii = kernel_radius_px(kernels)
    traits += [np.log(radii.max() + 1), np.log(radii.min() + 1)]
    outputs += chroma
    # Designing on a small grid and padding the taps with zeros is far cheaper than designing on the tile's.
    filters, half = (
        np.zeros(((len(outputs) + 1) // 2, len(outputs[0]), *tile), np.complex64),
        FILTER_SIDE // 2,
    )
    outputs += [np.zeros_like(outputs[0])] * (len(outputs) % 2)
    for padded, real, imaginary in zip(filters, outputs[::2], outputs[1::2], strict=True):
        taps = fft.ifft2(real + 1j * imaginary, overwrite_x=True)
        taps *= np.float32(1 / shots.noise)
        columns = np.zeros((len(taps), tile[0], FILTER_SIDE), np.complex64)
        columns[:, :half], columns[:, -half:] = taps[:, :half], taps[:, half:]
        columns = fft.fft(columns, axis=1, overwrite_x=True)
        padded[..., :half], padded[..., -half:] = columns[..., :half], columns[..., half:]
        padded[:] = fft.fft(padded, overwrite_x=True)
    return filters, traits


def faded_tile(shots: Shots, corner: tuple[int, int], tile: tuple[int, int]) -> Floats:
    """Cut out a tile whose detail dies away at its seam and beyond the picture, where it would ring."""
    places, ramps = [], []
    for start, length, side in zip(corner, tile, shots.shape, strict=True):
        wanted = start - MARGIN + np.arange(length)
        places.append(np.abs((wanted + side - 1) % (2 * side - 2) - side + 1))  # mirroring keeps the pattern
        inside = np.minimum.reduce(
            [wanted - wanted[0], wanted[-1] - wanted, wanted + FADE, side + FADE - wanted]
        )
        ramps.append(np.sin(np.pi / 2 * np.clip(inside / FADE, 0, 1)).astype(np.float32) ** 2)
    samples = shots.samples[..., places[0][:, None], places[1]]
    smooth = np.empty_like(samples)
    for picture, band, row, col in np.ndindex(*samples.shape[:2], 2, 2):
        site = np.s_[picture, band, row::2, col::2]
        smooth[site] = cv2.GaussianBlur(np.pad(samples[site], 12, "wrap"), (25, 25), 4)[12:-12, 12:-12]
    return smooth + np.outer(*ramps) * (samples - smooth)


def _log_energies(planes: list[Floats], residuals: int, chromas: int, height: int, width: int) -> Floats:
    """Return (h, w, MEASURES) from the filters' outputs, which are in units of the noise."""
    around = np.s_[MARGIN - 1 : MARGIN + CELL * height + 1, MARGIN - 1 : MARGIN + CELL * width + 1]
    remaining = (np.ascontiguousarray(plane[around]) for plane in planes)
    energies = []
    for _ in PRIORS:
        energies.append(_cell_energies(next(remaining))[1:])
        energies.append(
            np.mean([_cell_energies(next(remaining))[:RESIDUAL_MEASURES] for _ in range(residuals)], axis=0)
        )
    colour = sum(
        (_cell_energies(next(remaining)) for _ in range(chromas)), np.zeros((7, height, width), np.float32)
    )
    energies.append(np.stack([colour[1] + colour[2], colour[6]]))
    return np.moveaxis(np.log(np.concatenate(energies) + np.float32(1e-4)) * np.float32(LOG_UNIT), 0, -1)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _cell_energies(plane: Floats) -> Floats:
    """Return (7, h, w) for a plane with a border of one pixel.

    They are the mean squares of the value, of its slopes in four directions and of its curvature, and a
    mean of the slope that counts strong edges for little.
    """
    width = plane.shape[1] - 2
    energies = np.empty((7, (plane.shape[0] - 2) // CELL, width // CELL), np.float32)
    sums = np.empty((7, width), np.float32)
    for cell_row in range(energies.shape[1]):
        sums[:] = 0
        for row in range(CELL * cell_row, CELL * cell_row + CELL):
            above, here, below = plane[row], plane[row + 1], plane[row + 2]
            for col in range(width):
                value = here[col + 1]
                across, down = here[col + 2] - value, below[col + 1] - value
                sums[0, col] += value * value
                sums[1, col] += across * across
                sums[2, col] += down * down
                sums[6, col] += np.sqrt(np.sqrt(across * across + down * down))
            for col in range(width):
                value = here[col + 1]
                falling, rising = below[col + 2] - value, below[col + 1] - here[col + 2]
                curvature = (
                    here[col] + here[col + 2] + above[col + 1] + below[col + 1] - np.float32(4) * value
                )
                sums[3, col] += falling * falling
                sums[4, col] += rising * rising
                sums[5, col] += curvature * curvature
        for kind in range(7):
            for cell in range(width // CELL):
                total = np.float32(0)
                for step in range(CELL):
                    total += sums[kind, CELL * cell + step]
                mean = total / np.float32(CELL * CELL)
                energies[kind, cell_row, cell] = (mean * mean) * (mean * mean) if kind == 6 else mean
    return energies


def _context(shots: Shots, cells: list[int]) -> Floats:
    def per_cell(plane: Floats) -> Floats:
        return cv2.resize(plane, cells[::-1], interpolation=cv2.INTER_AREA)

    down, across = (np.exp(-np.minimum(np.arange(side), np.arange(side)[::-1]) / 4) for side in cells)
    maps = [
        per_cell(shots.clipped()),
        np.sqrt(np.clip(per_cell(shots.samples[0].mean(0)), 0, 4)),
        np.maximum.outer(down, across),
        np.log(shots.noise / 0.004) / 2,
        shots.pattern is not None,
        shots.samples.shape[1] == 3,
        len(shots.samples) > 1,
    ]
    return np.stack([np.broadcast_to(np.float32(each), cells) for each in maps], -1)
