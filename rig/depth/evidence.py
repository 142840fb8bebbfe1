"""How likely each depth is in each small cell, from the picture near that cell alone."""

from typing import NamedTuple

import numpy as np

from rig.arrays import Floats
from rig.depth import network
from rig.depth.cues import measure_cues
from rig.depth.shots import Shots
from rig.progress import UNWATCHED, Progress
from rig.restore.tiles import Tile, in_parallel, split

TILE_CELLS, MARGIN_CELLS = 144, 16


class Evidence(NamedTuple):
    """`odds` is (depths, h, w) and sums to 1. `misfit` is (h, w), the chance that no depth is right."""

    odds: Floats
    misfit: Floats


def weigh_depths(shots: Shots, progress: Progress = UNWATCHED) -> Evidence:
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
