"""How likely each depth is in each small cell, from the picture near that cell alone."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from rig.arrays import Floats
from rig.depth import network
from rig.depth.bank import PsfBank
from rig.depth.cues import CELL, kernel_radius_px, measure_cues
from rig.depth.shots import MIN_SIDE, Shots, gather_shots
from rig.picture import Picture
from rig.progress import UNWATCHED, Progress
from rig.restore.tiles import Tile, in_parallel, split

TILE_CELLS, MARGIN_CELLS = 144, 16
WIDEST_RADIUS_PX = 15  # that of a square 37 px across
DECOY_SCALES = (1.15, 1.32, 1.52)
DECOY_PRIOR = 0.3  # against a depth of the bank


class Evidence(NamedTuple):
    """`odds` is (depths, h, w) and sums to 1. `misfit` is (h, w), the chance that no depth is right."""

    odds: Floats
    misfit: Floats


def weigh_depths(shots: Shots, progress: Progress = UNWATCHED) -> Evidence:
    """Weigh the bank's depths, and some decoys beyond them.

    A blur wider than any in the bank can pass for a narrow one on a faint texture. Enlarged copies of the
    widest kernels catch it instead, and their share goes to that end of the range as a misfit.
    """
    radii = kernel_radius_px(shots.kernels).max((1, 2))
    widths = [(0, 0)] * 3 + [(shots.kernels.shape[-1] // 4 + 2,) * 2] * 2
    kernels = np.pad(shots.kernels, widths)
    before, after = (
        [_enlarged(kernels[end], scale) for scale in DECOY_SCALES if radii[end] > max(radii.max() / 2, 1.5)]
        for end in (0, -1)
    )
    kernels = np.array([*before[::-1], *kernels, *after])
    odds, misfit = _weigh_at_any_width(
        replace(shots, kernels=kernels, depths_m=1.0 + np.arange(len(kernels))), radii.max(), progress
    )
    nearer, within, farther = np.split(odds, [len(before), len(odds) - len(after)])
    nearer, farther, inside = DECOY_PRIOR * nearer.sum(0), DECOY_PRIOR * farther.sum(0), within.sum(0)
    within[0] += nearer
    within[-1] += farther
    total = inside + nearer + farther
    within /= total
    return Evidence(within, 1 - (1 - misfit) * inside / total)


def _enlarged(kernels: Floats, scale: float) -> Floats:
    """Return (..., K, K) kernels as they would be further from focus. Pinholes stay as they are."""
    places = np.arange(kernels.shape[-1]) - kernels.shape[-1] // 2
    spread = np.maximum(1 - np.abs(places[:, None] / scale - places), 0)
    enlarged = spread @ kernels @ spread.T
    enlarged /= enlarged.sum((-2, -1), keepdims=True)
    return np.where(kernel_radius_px(kernels)[..., None, None] > 1, enlarged, kernels).astype(np.float32)


def _weigh_at_any_width(shots: Shots, radius_px: float, progress: Progress) -> Evidence:
    factor = min(int(np.ceil(radius_px / WIDEST_RADIUS_PX)), min(shots.shape) // MIN_SIDE)
    if factor <= 1:
        return _weigh(shots, progress)
    odds, misfit = _weigh(_binned(shots, factor), progress)
    height, width = (-(-side // CELL) for side in shots.shape)
    planes = np.stack(
        [cv2.resize(plane, None, fx=factor, fy=factor)[:height, :width] for plane in (*odds, misfit)]
    )
    return Evidence(planes[:-1], planes[-1])


def _binned(shots: Shots, factor: int) -> Shots:
    """Shrink the pictures and the kernels, to bring a wide blur within what the network has seen."""
    side = shots.kernels.shape[-1]
    centres = factor * np.arange(-(side // (2 * factor)) - 1, side // (2 * factor) + 2)
    overlap = np.clip((factor + 1) / 2 - np.abs(centres[:, None] - np.arange(side) + side // 2), 0, 1)
    widths = [(0, -length % factor) for length in shots.shape] + [(0, 0)]

    def shrunk(bands: Floats) -> Floats:
        pixels = np.pad(np.moveaxis(bands, 0, -1), widths, "edge")
        return np.atleast_3d(
            cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        )

    pixels = [shrunk(bands) for bands in shots.demosaicked()]
    clipped = shrunk(shots.clipped()[None]) > 0
    kernels = (overlap @ shots.kernels @ overlap.T).swapaxes(0, 1)
    return gather_shots(
        [Picture(each, np.broadcast_to(clipped, each.shape)) for each in pixels],
        [PsfBank(each if each.shape[1] == 3 else each[:, 0], shots.depths_m) for each in kernels],
    )


def _weigh(shots: Shots, progress: Progress) -> Evidence:
    cues = measure_cues(shots, progress.part(0, 0.7))
    evidence = Evidence(
        np.empty(cues.measures.shape[:3], np.float32), np.empty(cues.context.shape[:2], np.float32)
    )

    def weigh(tile: Tile) -> None:
        widths = [(0, -side % network.STRIDE) for side in tile.outer[2:]] + [(0, 0)]
        measures = np.pad(cues.measures[:, *tile.outer.slices], [(0, 0), *widths], "symmetric")
        context = np.pad(cues.context[tile.outer.slices], widths, "symmetric")
        outputs = network.forward(network.TrainedLayers(), measures.astype(np.float32), cues.traits, context)
        scores, misfits = np.moveaxis(outputs[:, *tile.core], -1, 0)
        odds = np.exp(np.maximum(scores - scores.max(0), -30))
        odds /= odds.sum(0)
        evidence.odds[:, *tile.inner.slices] = odds
        evidence.misfit[tile.inner.slices] = 0.5 + 0.5 * np.tanh((odds * misfits).sum(0) / 2)

    tiles = split(evidence.misfit.shape, TILE_CELLS, MARGIN_CELLS)
    in_parallel(weigh, tiles, progress.part(0.7, 1), "Weighing the depths")
    return evidence
