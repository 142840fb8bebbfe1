"""Find the one blur kernel of a stack of pictures, coarse to fine."""

import math

import cv2
import numpy as np

from rig.arrays import Flags, Floats
from rig.progress import UNWATCHED, Progress
from rig.restore import kernels
from rig.restore.noise import estimate_noise
from rig.restore.patches import Patches, informative_patches
from rig.restore.variational import refine_kernel

LEVEL_RATIO = math.sqrt(2)
BUDGET_PIXELS = 80_000


def estimate_kernel(
    images: Floats,
    noise_std: float | Floats | None = None,
    size: int | None = None,
    progress: Progress = UNWATCHED,
    *,
    clipped: Flags | None = None,
) -> Floats:
    """Return the convolution kernel that blurs all of the (N, H, W) images."""
    if noise_std is None:
        noise_std = estimate_noise(images[len(images) // 2])
    clipped = np.broadcast_to(False if clipped is None else clipped, images.shape)
    stack = Patches(np.asarray(images, np.float32), clipped, float(np.sqrt(np.mean(np.square(noise_std)))))
    widest = size or 21
    kernel = kernels.gaussian_kernel(0.2, 3)
    levels = max(0, math.ceil(math.log(widest / 5, LEVEL_RATIO)))
    for level in range(levels, -1, -1):
        scale = LEVEL_RATIO**-level
        support = math.ceil((widest + 4) * scale + 2) | 1
        kernel = kernels.magnified(kernel, LEVEL_RATIO, support)
        patches = informative_patches(
            _shrunk(stack, scale), max(96, 5 * support), int(BUDGET_PIXELS * max(scale, 0.4))
        )
        for kernel in refine_kernel(patches, kernel, level == 0):  # noqa: B020
            progress.report(1 - level / (levels + 1), "Estimating the kernel", kernel)
        kernel = kernels.centred(kernels.without_specks(kernel))
    return kernels.centred(kernel, size)


def _shrunk(stack: Patches, scale: float) -> Patches:
    if scale == 1:
        return stack
    pixels, clipped = (
        np.stack(
            [
                cv2.resize(np.asarray(plane, np.float32), None, None, scale, scale, cv2.INTER_AREA)
                for plane in planes
            ]
        )
        for planes in stack[:2]
    )
    return Patches(pixels, clipped > 0, stack.noise_std * scale)
