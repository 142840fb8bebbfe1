"""The renderer's inner loops. Each fills `band`, the rows of a picture from `top` on, in one pass.

`views` is (N, H, W, C); `chosen` indexes it, and `offsets` are those views' (down, right) from the viewpoint.
Reading is bilinear, and the views' borders repeat.
"""

import numpy as np
from numba import njit

from rig.arrays import Floats, Integers

# A run of pixels on a tilted plane shares one shift, which is never further than this from a pixel's own.
_SHIFT_TOLERANCE_PX = 0.1


@njit(cache=True, nogil=True, fastmath=True)
def blend_along_plane(
    views: Floats, chosen: Integers, weights: Floats, offsets: Floats, plane: Floats, top: int, band: Floats
) -> None:
    """Add up the views, aligned on the disparity `plane[0] + plane[1] * y + plane[2] * x`."""
    _, height, width, channels = views.shape
    source, target = views.reshape(-1), band.reshape(-1)
    step = np.uint64(channels)
    for line in range(len(band)):
        y = top + line
        band[line] = 0
        for index in range(len(chosen)):
            down, right, weight = offsets[index, 0], offsets[index, 1], weights[index]
            drift = abs(plane[2]) * max(abs(down), abs(right))
            run = int(min(1 + 2 * _SHIFT_TOLERANCE_PX / max(drift, 1e-12), width))
            for start in range(0, width, run):
                stop = min(start + run, width)
                disparity = plane[0] + plane[1] * y + plane[2] * (start + stop - 1) / 2
                at_y = min(max(y - disparity * down, 0), height - 1)
                shift = min(max(-disparity * right, -width), width)
                row, whole = int(at_y), int(np.floor(shift))
                lower, after = np.float32(at_y - row) * weight, np.float32(shift - whole)
                upper, before = weight - lower, np.float32(1) - after
                above = (chosen[index] * height + row) * width
                below = above + (width if row < height - 1 else 0)
                first = min(max(start, -whole), stop)
                last = max(min(stop, width - 1 - whole), first)
                # Unsigned indices spare the test for negative ones, which would stop this loop vectorising.
                out = np.uint64((line * width + first) * channels)
                a, b = (
                    np.uint64((above + first + whole) * channels),
                    np.uint64((below + first + whole) * channels),
                )
                for k in range(np.uint64((last - first) * channels)):
                    left = upper * source[a + k] + lower * source[b + k]
                    beside = upper * source[a + k + step] + lower * source[b + k + step]
                    target[out + k] += before * left + after * beside
                for begin, end, edge in ((start, first, 0), (last, stop, width - 1)):
                    for x in range(begin, end):
                        for c in range(channels):
                            band[line, x, c] += (
                                upper * source[(above + edge) * channels + c]
                                + lower * source[(below + edge) * channels + c]
                            )


@njit(cache=True, nogil=True, fastmath=True)
def blend_along_disparity(
    views: Floats,
    chosen: Integers,
    weights: Floats,
    offsets: Floats,
    disparity: Floats,
    top: int,
    band: Floats,
) -> None:
    """Mix the views, each read where the viewpoint's own (H, W) `disparity` says that the point lies."""
    _, height, width, channels = views.shape
    source, target = views.reshape(-1), band.reshape(-1)
    zero, one, step = np.float32(0), np.float32(1), np.uint64(channels)
    bottom, side = np.float32(height - 1), np.float32(width - 1)
    corners, shares = np.empty((2, width), np.uint32), np.empty((4, width), np.float32)
    for line in range(len(band)):
        y = top + line
        band[line] = 0
        levels = disparity[y]
        for index in range(len(chosen)):
            down, right, weight = offsets[index, 0], offsets[index, 1], weights[index]
            for x in range(width):
                at_y = min(max(np.float32(y) - levels[x] * down, zero), bottom)
                at_x = min(max(np.float32(x) - levels[x] * right, zero), side)
                row, col = (
                    max(min(np.floor(at_y), bottom - one), zero),
                    max(min(np.floor(at_x), side - one), zero),
                )
                lower, after = (at_y - row) * weight, at_x - col
                corners[0, x], corners[1, x] = np.int32(row), np.int32(col)
                shares[0, x], shares[1, x] = (weight - lower) * (one - after), (weight - lower) * after
                shares[2, x], shares[3, x] = lower * (one - after), lower * after
            view, stride = np.uint64(chosen[index] * height), np.uint64(width)
            beside = step if width > 1 else np.uint64(0)
            below = stride * step if height > 1 else np.uint64(0)
            out = np.uint64(line * width * channels)
            for x in range(stride):
                a = ((view + corners[0, x]) * stride + corners[1, x]) * step
                s0, s1, s2, s3 = shares[0, x], shares[1, x], shares[2, x], shares[3, x]
                for _ in range(channels):
                    upper = s0 * source[a] + s1 * source[a + beside]
                    target[out] += upper + s2 * source[a + below] + s3 * source[a + below + beside]
                    a, out = a + np.uint64(1), out + np.uint64(1)
