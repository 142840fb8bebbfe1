"""How likely each depth is in each small cell, from the picture near that cell alone."""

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


class Evidence(NamedTuple):
    """`odds` is (depths, h, w) and sums to 1. `misfit` is (h, w), the chance that no depth is right."""

    odds: Floats
    misfit: Floats


def weigh_depths(shots: Shots, progress: Progress = UNWATCHED) -> Evidence:
    factor = min(
        int(np.ceil(kernel_radius_px(shots.kernels).max() / WIDEST_RADIUS_PX)), min(shots.shape) // MIN_SIDE
    )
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
    clipped = shrunk(np.float32(~shots.usable.all((0, 1)))[None]) > 0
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
