"""What an editor shows after each edit: a mask's blur at each depth, and how well codes tell depths apart."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rig import display
from rig.arrays import Floats, Integers
from rig.masks.code_scoring import CodeJudge, CodeScore
from rig.masks.codes import code_pair
from rig.masks.grid import Grid
from rig.masks.light import RigModel
from rig.masks.maskset import MaskSet
from rig.masks.schemes import Scheme
from rig.masks.wave import Diffraction, default_depths

DEPTHS_SHOWN = 8
_SPECTRUM_SIDE, _SPECTRUM_DECADES = 64, 3


@dataclass(frozen=True)
class Blur:
    """A mask's PSF at one depth, and the logarithm of its spectrum, as pictures."""

    depth_m: float
    kernel: Integers
    spectrum: Integers


def blurs_by_depth(masks: MaskSet, index: int, rig: RigModel) -> list[Blur]:
    """Return one mask's blur on both sides of focus, nearest first; nothing if it passes no light."""
    depths_m, diffraction = _diffraction(masks.grid, rig)
    if not diffraction.light(masks.levels[index]).all():
        return []
    kernels = diffraction.kernels(masks.levels[index])
    return [
        Blur(float(depth_m), display.show_kernel(np.moveaxis(kernel, 0, -1), 1), _spectrum(kernel[1]))
        for depth_m, kernel in zip(depths_m, kernels, strict=True)
    ]


def judge_codes(masks: MaskSet, rig: RigModel, scheme: Scheme) -> CodeScore:
    """Score codes over their usual depths, reusing the optics from one edit to the next."""
    judge = _judge(masks.grid, rig, tuple(default_depths(masks, rig.optics)))
    return judge.score(masks.levels, scheme.channels)


@lru_cache(2)
def _judge(grid: Grid, rig: RigModel, depths_m: tuple[float, ...]) -> CodeJudge:
    return CodeJudge(grid, rig, depths_m)


@lru_cache(2)
def _diffraction(grid: Grid, rig: RigModel) -> tuple[Floats, Diffraction]:
    usual = default_depths(code_pair(), rig.optics)
    depths_m = usual[np.linspace(0, len(usual) - 1, DEPTHS_SHOWN).round().astype(int)]
    return depths_m, Diffraction(grid, rig, depths_m)


def _spectrum(kernel: Floats) -> Integers:
    side = max(_SPECTRUM_SIDE, len(kernel))
    size = np.abs(np.fft.fftshift(np.fft.fft2(kernel, (side, side))))
    return display.colour_map(np.log10(size + 1e-9), -_SPECTRUM_DECADES, 0, name="viridis")
