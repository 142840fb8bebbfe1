"""The paper's synthetic experiment, in code that shares nothing with the product's solvers."""

import numpy as np
from PIL import Image
from scipy import ndimage


def read_views(folder, side=3):
    """The central `side` x `side` views of a folder of view_<row>_<col>.png, as [row, col, y, x, channel]."""
    stored = round(len(list(folder.glob("view_*.png"))) ** 0.5)
    chosen = range((stored - side) // 2, (stored + side) // 2)
    pictures = [[Image.open(folder / f"view_{r}_{c}.png").convert("RGB") for c in chosen] for r in chosen]
    return np.array([[np.asarray(picture) for picture in row] for row in pictures], np.float32) / 255


def central(views, side):
    top, left = ((length - side) // 2 for length in views.shape[-3:-1])
    return views[..., top : top + side, left : left + side, :]


def balanced_masks(seed):
    """Nine random masks with five of nine cells open, each cell open five times, and of full rank."""
    random = np.random.default_rng(seed)
    while True:
        masks = random.permuted(np.tile(np.arange(9) < 5, (9, 1)), axis=1).astype(float)
        if (masks.sum(axis=0) == 5).all() and np.linalg.matrix_rank(masks) == 9:
            return masks


def _kernels():
    y, x = np.mgrid[-7:8, -7:8]
    fine_y, fine_x = (np.mgrid[:120, :120] - 59.5) / 8
    time = np.linspace(0, 1, 400)
    path = np.stack([6 * time**2 + 1.5 * np.sin(7 * time), 8 * time + 2 * np.cos(5 * time)])
    path -= path.mean(axis=1, keepdims=True)
    shapes = {
        "sharp": (x == 0) & (y == 0),
        "gaussian": np.exp(-(x**2 + y**2) / 2),
        "box": np.maximum(abs(x), abs(y)) <= 2,
        "disc": (np.hypot(fine_y, fine_x) < 3).reshape(15, 8, 15, 8).mean(axis=(1, 3)),
        "shake": sum(np.maximum(1 - abs(y - v), 0) * np.maximum(1 - abs(x - u), 0) for v, u in path.T),
    }
    return {name: shape / shape.sum() for name, shape in shapes.items()}


KERNELS = _kernels()


def blurred(views, kernel):
    return ndimage.convolve(views, kernel[None, None, :, :, None], mode="reflect")


def multiplexed(views, matrix, noise, seed=0):
    """The (M, H, W, C) exposures of these views through an M x N matrix."""
    frames = np.tensordot(matrix, views.reshape(-1, *views.shape[2:]), 1)
    return (frames + np.random.default_rng(seed).normal(0, noise, frames.shape)).astype(np.float32)
