"""A small U-Net that turns the cues into a score for each depth of each cell.

Every depth passes through the same weights and meets the others only through its two neighbours and the
strongest response, so one set of weights serves any bank. They come from `rig.depth.training`.
"""

from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from rig.arrays import Floats

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")
LOG_UNIT = 1024  # measures are logarithms, kept as 16-bit integers in steps of 1 / LOG_UNIT
WIDTHS = (16, 24, 32, 32)
STRIDE = 2 ** (len(WIDTHS) - 1)  # the cues' sides must be multiples of this

Tensor = Any  # (depths, h, w, channels), in NumPy or, for training, in PyTorch


class Layers(Protocol):
    def dense(self, name: str, x: Tensor, width: int) -> Tensor: ...

    def convolve(self, name: str, x: Tensor) -> Tensor:
        """Apply 3 x 3 taps with zeros beyond the borders, keeping the number of channels."""

    def rectify(self, x: Tensor) -> Tensor: ...

    def halve(self, x: Tensor) -> Tensor: ...

    def double(self, x: Tensor) -> Tensor: ...

    def strongest(self, x: Tensor) -> Tensor:
        """Return the maximum over depths, keeping that axis."""


def forward(layers: Layers, measures: Tensor, traits: Tensor, context: Tensor) -> Tensor:
    """Return (depths, h, w, 2): each depth's log odds and, were it the best, those that none fits."""

    def local(name: str, x: Tensor) -> Tensor:
        return x + layers.convolve(name, layers.rectify(x))

    def compare(name: str, x: Tensor) -> Tensor:
        active, width = layers.rectify(x), x.shape[-1]
        x = x + layers.dense(f"{name}.strongest", layers.strongest(active), width)
        x[1:] += layers.dense(f"{name}.nearer", active[:-1], width)
        x[:-1] += layers.dense(f"{name}.farther", active[1:], width)
        return x

    usual, usual_traits = measures.mean(0)[None], traits.mean(0)[None]
    shared = layers.dense("usual", usual * (0.15 / LOG_UNIT), 32) + layers.dense("context", context[None], 32)
    own = layers.dense("traits", traits - usual_traits, 32) + layers.dense(
        "usual_traits", usual_traits / 4, 32
    )
    x = layers.dense("measures", (measures - usual) * (2 / LOG_UNIT), 32) + shared + own[:, None, None]
    levels = [local("down0", layers.dense("enter0", layers.rectify(x), WIDTHS[0]))]
    for level, width in enumerate(WIDTHS[1:], 1):
        x = layers.dense(f"enter{level}", layers.halve(levels[-1]), width)
        levels.append(local(f"down{level}", compare(f"before{level}", x)))
    x = levels.pop()
    for level in range(len(levels), 0, -1):
        x = local(f"up{level}", compare(f"after{level}", x))
        x = levels.pop() + layers.double(layers.dense(f"leave{level}", x, WIDTHS[level - 1]))
    x = local("up0", x)
    return layers.dense("scores", x, 2) + layers.dense("rectified_scores", layers.rectify(x), 2)


class TrainedLayers:
    """The layers in NumPy, with the weights that ship with the package."""

    def dense(self, name: str, x: Floats, width: int) -> Floats:
        out = x.reshape(-1, x.shape[-1]) @ _weights()[name]
        out += _weights()[f"{name}.bias"]
        return out.reshape(*x.shape[:-1], width)

    def convolve(self, name: str, x: Floats) -> Floats:
        _, height, width, channels = x.shape
        taps = _weights()[name].reshape(3, 3 * channels, channels)
        out = np.empty_like(x)
        beside = np.zeros((height + 2, width, 3, channels), np.float32)
        rows = beside.reshape(-1, 3 * channels)
        for plane, result in zip(x, out.reshape(len(x), -1, channels), strict=True):
            beside[1:-1, 1:, 0], beside[1:-1, :, 1], beside[1:-1, :-1, 2] = plane[:, :-1], plane, plane[:, 1:]
            np.matmul(rows[width:-width], taps[1], out=result)
            result += rows[: -2 * width] @ taps[0]
            result += rows[2 * width :] @ taps[2]
        out += _weights()[f"{name}.bias"]
        return out

    def rectify(self, x: Floats) -> Floats:
        return np.maximum(x, 0)

    def halve(self, x: Floats) -> Floats:
        rows = x[:, ::2] + x[:, 1::2]
        return (rows[:, :, ::2] + rows[:, :, 1::2]) / 4

    def double(self, x: Floats) -> Floats:
        return x.repeat(2, 2).repeat(2, 1)

    def strongest(self, x: Floats) -> Floats:
        return x.max(0, keepdims=True)


@cache
def _weights() -> dict[str, Floats]:
    with np.load(WEIGHTS_FILE, allow_pickle=False) as stored:
        return {name: stored[name].astype(np.float32) for name in stored.files}
