"""Light fields of slanted, overlapping planes, ray-traced so that their disparity is known exactly."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import data


class Layer(NamedTuple):
    """`middle` is the disparity at the frame's centre; `slant` and `covers(y, x)` take the frame as 1 x 1."""

    texture: np.ndarray
    middle: float
    slant: tuple[float, float] = (0, 0)
    covers: Callable | None = None


def disc(v, u, radius):
    return lambda y, x: np.hypot(y - v, x - u) < radius


def bar(v, u, length, width, angle=0.0):
    def covers(y, x):
        along = (x - u) * np.cos(angle) + (y - v) * np.sin(angle)
        across = (y - v) * np.cos(angle) - (x - u) * np.sin(angle)
        return (abs(along) < length / 2) & (abs(across) < width / 2)

    return covers


def photograph(name):
    pixels = getattr(data, name)().astype(np.float32) / 255
    return pixels if pixels.ndim == 3 else pixels[..., None] * np.float32([0.9, 0.8, 0.6])


def mottle(seed, colour=(0.5, 0.5, 0.5)):
    """A texture with detail at every scale."""
    noise = np.random.default_rng(seed).standard_normal((3, 256, 256))
    grey = sum(width * ndimage.gaussian_filter(n, width) for n, width in zip(noise, (0.8, 2, 6), strict=True))
    return ((1 + 0.5 * grey[..., None]) * colour).astype(np.float32)


def two_objects(scale=1.0):
    """A slanted wall, a disc at the upper left and, nearest, a tilted bar at the lower right."""
    return [
        Layer(mottle(1, (0.3, 0.4, 0.5)), -1.0 * scale, (0.5 * scale, 0.2 * scale)),
        Layer(mottle(2, (0.6, 0.4, 0.2)), 0.4 * scale, covers=disc(0.35, 0.3, 0.2)),
        Layer(mottle(3, (0.3, 0.6, 0.3)), 1.3 * scale, (0, 0.4 * scale), bar(0.7, 0.65, 0.5, 0.22, 0.4)),
    ]


def still_life(scale=1.0):
    """Photographs on a wall, a floor, a disc, a board and a thin rod."""
    return [
        Layer(photograph("coffee"), -1.4 * scale, (0, 0.5 * scale)),
        Layer(photograph("gravel"), -2.4 * scale, (5 * scale, 0), lambda y, x: y > 0.7 + 0.1 * (x - 0.5)),
        Layer(
            photograph("chelsea"), 0.2 * scale, (0.6 * scale, -0.8 * scale), bar(0.45, 0.65, 0.4, 0.5, 0.2)
        ),
        Layer(photograph("astronaut"), 1.1 * scale, covers=disc(0.4, 0.27, 0.2)),
        Layer(photograph("brick"), 1.7 * scale, (0.3 * scale, 0), bar(0.6, 0.5, 0.8, 0.025, 1.1)),
    ]


def trace(layers, shape, down, right):
    """Return the picture and the disparity from this offset. Layers are listed from far to near."""
    y, x = np.indices(shape, np.float32)
    picture, disparity = np.zeros((*shape, 3), np.float32), np.zeros(shape, np.float32)
    for texture, middle, slant, covers in layers:
        per_row, per_col = slant[0] / shape[0], slant[1] / shape[1]
        level = middle + per_row * (y - shape[0] / 2) + per_col * (x - shape[1] / 2)
        level /= 1 - per_row * down - per_col * right
        at_y, at_x = y + level * down, x + level * right
        hit, cover = np.ones(shape, bool), np.ones(shape, np.float32)
        if covers:
            hit = covers(at_y / shape[0], at_x / shape[1])
            corners = [(dy, dx) for dy in (-1 / 3, 0, 1 / 3) for dx in (-1 / 3, 0, 1 / 3)]
            cover = np.mean([covers((at_y + dy) / shape[0], (at_x + dx) / shape[1]) for dy, dx in corners], 0)
        shown = cover > 0
        points = at_y[shown] + 0.3, at_x[shown] + 0.3
        colours = [
            ndimage.map_coordinates(band, points, mode="mirror") for band in texture.transpose(2, 0, 1)
        ]
        picture[shown] += cover[shown, None] * (np.transpose(colours) - picture[shown])
        disparity[hit] = level[hit]
    return picture, disparity


def light_field(layers, grid, shape, baseline_ratio=1.0):
    """Return the views and the disparity at the grid's centre."""
    downs, rights = (np.arange(side) - (side - 1) / 2 for side in grid)
    views = [[trace(layers, shape, down * baseline_ratio, right)[0] for right in rights] for down in downs]
    return np.array(views), trace(layers, shape, 0, 0)[1]


def noisy(views, deviation, seed=0):
    return views + np.float32(deviation) * np.random.default_rng(seed).standard_normal(
        views.shape, np.float32
    )


def bad_pixels(disparity, truth, border_px=15):
    """BadPix(0.07): the percentage of pixels that are off by more than 0.07 px."""
    return float(100 * np.mean(abs(disparity - truth)[border_px:-border_px, border_px:-border_px] > 0.07))


def half_open_masks(shots, views, seed):
    """Random masks with half of the cells open, rounded up, scaled so that white exposes to 1."""
    cells = (views + 1) // 2
    return np.random.default_rng(seed).permuted(np.tile(np.arange(views) < cells, (shots, 1)), axis=1) / cells
