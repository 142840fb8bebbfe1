"""From the cells' evidence to a depth for every pixel."""

from typing import NamedTuple

import cv2
import numpy as np

from rig.arrays import Floats
from rig.depth.cues import CELL
from rig.depth.evidence import Evidence
from rig.progress import UNWATCHED, Progress
from rig.restore.aggregate import edge_strengths, smooth_within_edges
from rig.restore.tiles import Tile, in_parallel, split

TILE_CELLS, MARGIN_CELLS = 96, 6


class Levels(NamedTuple):
    """Each pixel's fractional index into the bank, and how sure that is, from 0 to 1."""

    index: Floats
    certainty: Floats


def pixel_levels(
    evidence: Evidence, shape: tuple[int, int], guide: Floats | None, progress: Progress = UNWATCHED
) -> Levels:
    """With a (channels, H, W) `guide`, evidence is shared between pixels that no edge divides."""
    cells = evidence.misfit.shape
    levels = Levels(*np.empty((2, *shape), np.float32))

    def decide(tile: Tile) -> None:
        outer, inner, core = (
            [slice(CELL * each.start, CELL * each.stop) for each in slices]
            for slices in (tile.outer.slices, tile.inner.slices, tile.core)
        )
        height, width = levels.index[*outer].shape
        odds = np.stack(
            [
                cv2.resize(plane, None, fx=CELL, fy=CELL)[:height, :width]
                for plane in evidence.odds[:, *tile.outer.slices]
            ]
        )
        if guide is not None:
            odds = smooth_within_edges(odds, edge_strengths(np.moveaxis(guide[:, *outer], 0, -1)), 6)
        levels.index[*inner], levels.certainty[*inner] = _median_level(odds[:, *core])

    in_parallel(decide, split(cells, TILE_CELLS, MARGIN_CELLS), progress, "Placing depth edges")
    return levels


def _median_level(odds: Floats) -> tuple[Floats, Floats]:
    steps = np.arange(len(odds), dtype=np.float32)[:, None, None]
    apart = steps - (odds.cumsum(0) < 0.5).sum(0, dtype=np.float32)
    near = odds * (np.abs(apart) <= 1)
    index = (near * steps).sum(0) / near.sum(0)
    spread = (odds * np.abs(apart)).sum(0) / (0.12 * len(odds) + 0.1)
    return index, np.exp(-(spread**2))
