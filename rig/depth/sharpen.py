"""The all-in-focus image: one solve through all the layers at once.

Steps that fit the pictures alternate with ever gentler denoising (half-quadratic splitting). Where the
layered model cannot be trusted, at depth edges and wherever the depth is wrong, the samples count for less.
"""

import cv2
import numpy as np

from rig.arrays import Flags, Floats
from rig.depth.cues import kernel_radius_px
from rig.depth.layered import LayeredCamera
from rig.depth.shots import Shots
from rig.progress import UNWATCHED, Progress
from rig.restore.shrinkage import shrink
from rig.restore.solvers import conjugate_gradient
from rig.restore.tiles import Tile, in_parallel, split

TILE_SIDE = 400
P = dict(
    cf=0.3,
    mom=0,
    admm=0,
    pc=1,
    rounds=6,
    steps=5,
    hi=0.06,
    lo=3.0,
    pull=0.5,
    edge=0.05,
    res=1.0,
    chroma=0.5,
    step=3,
    model=0.003,
    sm=3.0,
)


P.update(res=3, edge=0.03, model=0.001, k=1, chroma=0.8, hi=0.15, lo=4, pull=0.2, rounds=8, steps=2)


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
    # The scene reaches beyond the picture, since light from there blurs into it.
    border = shots.kernels.shape[-1] // 4 * 2 + 2
    widths = [(border, border + side % 2) for side in shots.shape]
    levels = np.pad(levels, widths, "edge")
    camera = LayeredCamera(levels, shots.kernels, shots.pattern)
    samples, usable = (np.pad(each, [(0, 0), (0, 0), *widths]) for each in (shots.samples, shots.usable))
    scene = np.pad(shots.demosaicked().mean(0), [(0, 0), *widths], "edge")
    cover = camera.forward(np.ones_like(scene))
    samples = samples * cover
    trust = (usable & (cover > 0.3)).astype(np.float32)

    noise = float(np.hypot(shots.noise, P["model"]))
    lengths = np.linalg.norm(shots.colours, axis=0)
    basis = shots.colours / lengths
    relative = np.where(np.arange(len(basis)) == 0, 1, P["chroma"]).reshape(-1, 1, 1)
    freedom = ((basis * np.where(np.arange(len(basis)) == 0, 1, P["cf"])) @ basis.T).astype(np.float32)
    doubt = np.zeros(levels.shape, np.float32)
    if P["edge"]:
        sm = lambda a: cv2.GaussianBlur(a, (0, 0), 4)
        doubt = np.maximum(sm(levels**2) - sm(levels) ** 2, 0) * np.float32(P["edge"] * 0.1) ** 2
    from scipy import fft
    from rig.restore.operators import kernel_spectrum, fast_shape

    shape = fast_shape(levels.shape)
    count = np.bincount(np.rint(levels).astype(int).ravel(), minlength=len(shots.kernels)) / levels.size
    power = sum(
        c * np.abs(kernel_spectrum(k.mean(1), shape)) ** 2 for c, k in zip(count, shots.kernels) if c
    )[:, None]
    if shots.pattern:
        lags = np.tile(
            np.float32([[2 * P["cf"] + 1, 1 - P["cf"]], [1 - P["cf"], 1 + P["cf"] / 2]]) / 3,
            (shape[0] // 2, shape[1] // 2),
        )
        power = fft.rfft2(fft.irfft2(power, shape) * lags).real
    power = power.astype(np.float32)
    extra, previous, dual = 0, scene, 0
    for index, strength in enumerate(
        np.geomspace(max(P["hi"], P["lo"] * noise), P["lo"] * noise, P["rounds"])
    ):
        progress.check()
        ahead = scene + np.float32(P["mom"] if index > 1 else 0) * (scene - previous) - dual
        previous = scene
        slack = ((noise**2 + doubt + extra) * P["pull"] / strength**2).astype(np.float32)
        least = np.float32(noise**2 * P["pull"] / strength**2)
        gain = 1 / (power + least * np.float32(P["pc"]))
        scale = trust * np.sqrt((least + power.mean()) / (slack + power.mean()))

        def spread(pushes):
            return np.tensordot(freedom, camera.adjoint(pushes), 1)

        def system(pushes):
            return trust * camera.forward(spread(pushes)) + slack * pushes if pushes.any() else pushes * 0

        def precondition(misses):
            return (
                scale
                * fft.irfft2(fft.rfft2(scale * misses, shape) * gain, shape)[
                    ..., : levels.shape[0], : levels.shape[1]
                ]
            )

        misses = trust * (samples - camera.forward(ahead))
        pushes = conjugate_gradient(system, misses, np.zeros_like(misses), P["steps"], precondition)
        fitted = ahead + spread(pushes) + dual
        planes = shrink(
            np.tensordot(basis.T, fitted, 1), (P.get("k", 0.5) * strength * relative) ** 2, step=P["step"]
        )
        scene = np.tensordot(basis, planes, 1)
        dual = np.float32(P["admm"]) * (fitted - scene)
        if P["res"]:
            extra = P["res"] * np.maximum(
                cv2.GaussianBlur(((slack * pushes) ** 2).mean((0, 1)), (0, 0), P["sm"]) - noise**2, 0
            )
    return scene[:, border : border + shots.shape[0], border : border + shots.shape[1]]
