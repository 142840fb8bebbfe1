"""Fits the depth network to examples, on one processor core."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from rig.arrays import Floats
from rig.depth.network import Tensor, forward

Example = dict[str, Any]

CROP_CELLS = 40
CROPS_PER_STEP = 4
MATRIX_RATE, BIAS_RATE = 0.012, 0.003


class LearningLayers:
    """The network's layers in PyTorch. Each makes its weights when it is first called."""

    def __init__(self) -> None:
        import torch

        self.torch, self.weights = torch, dict[str, Tensor]()

    def _parameters(self, name: str, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
        if name not in self.weights:
            spread = (0.1 if "." in name or "scores" in name else 0.6) / inputs**0.5
            self.weights[name] = (spread * self.torch.randn(inputs, outputs)).requires_grad_()
            self.weights[f"{name}.bias"] = self.torch.zeros(outputs, requires_grad=True)
        return self.weights[name], self.weights[f"{name}.bias"]

    def dense(self, name: str, x: Tensor, width: int) -> Tensor:
        matrix, bias = self._parameters(name, x.shape[-1], width)
        return self.torch.nn.functional.linear(x, matrix.T, bias)

    def convolve(self, name: str, x: Tensor) -> Tensor:
        width = x.shape[-1]
        matrix, bias = self._parameters(name, 9 * width, width)
        taps = matrix.reshape(3, 3, width, width).permute(3, 2, 0, 1)
        return self.torch.conv2d(x.permute(0, 3, 1, 2), taps, bias, padding=1).permute(0, 2, 3, 1)

    def rectify(self, x: Tensor) -> Tensor:
        return x.relu()

    def halve(self, x: Tensor) -> Tensor:
        return self.torch.nn.functional.avg_pool2d(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)

    def double(self, x: Tensor) -> Tensor:
        return self.torch.nn.functional.interpolate(x.permute(0, 3, 1, 2), scale_factor=2).permute(0, 2, 3, 1)

    def strongest(self, x: Tensor) -> Tensor:
        return x.max(0, keepdim=True).values


def fit(examples: Sequence[Example], steps: int) -> dict[str, Floats]:
    """Return the weights. Matrices take orthogonalised momentum steps (Muon), and the rest Adam's."""
    import torch

    torch.manual_seed(0)
    rng, layers = np.random.default_rng(0), LearningLayers()
    _loss(layers, _random_view(rng, examples[0]))
    matrices = {
        each: torch.zeros_like(each)
        for each in layers.weights.values()
        if each.ndim == 2 and each.shape[1] > 2
    }
    adam = torch.optim.Adam(
        [each for each in layers.weights.values() if each not in matrices], betas=(0.9, 0.99), fused=True
    )
    losses = []
    for step in range(steps):
        for index in rng.integers(len(examples), size=CROPS_PER_STEP):
            loss = _loss(layers, _random_view(rng, examples[index]))
            loss.backward()
            losses.append(loss.item())
        pace = min((step + 1) / 50, 1, 1.4 * (1 - step / steps) + 0.01)
        torch.nn.utils.clip_grad_norm_(layers.weights.values(), 10, foreach=True)
        adam.param_groups[0]["lr"] = BIAS_RATE * pace
        adam.step()
        adam.zero_grad()
        with torch.no_grad():
            for matrix, momentum in matrices.items():
                momentum.lerp_(matrix.grad, 0.07)
                matrix -= (
                    MATRIX_RATE * pace * (_orthogonalised(matrix.grad.lerp(momentum, 0.93)) + 0.03 * matrix)
                )
                matrix.grad = None
        if step % 200 == 199:
            print(f"step {step + 1}: loss {np.mean(losses[-200 * CROPS_PER_STEP :]):.3f}", flush=True)
    return {name: each.detach().numpy().astype(np.float16) for name, each in layers.weights.items()}


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Bring every singular value near 1, by Newton-Schulz steps."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix.T @ matrix
        matrix = matrix.addmm(matrix, gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), beta=3.4445)
    return matrix


def _loss(layers: LearningLayers, view: Example) -> Tensor:
    torch = layers.torch
    measures, traits, context, shares, beyond = (
        torch.from_numpy(np.ascontiguousarray(view[name], np.float32))
        for name in ("measures", "traits", "context", "shares", "beyond")
    )
    scores, misfits = forward(layers, measures, traits, context).unbind(-1)
    log_odds = scores.log_softmax(0)
    odds = log_odds.exp()
    surprise = -(shares * log_odds).sum(0)
    steps_off = (odds - shares).cumsum(0).abs().sum(0)
    misfit = torch.nn.functional.binary_cross_entropy_with_logits((odds.detach() * misfits).sum(0), beyond)
    return ((surprise + 0.25 * steps_off) * (1 - 0.7 * beyond)).mean() + 0.5 * misfit


def _random_view(rng: Generator, example: Example) -> Example:
    """Crop, turn and mirror an example, and at times leave out the depths at one end of its bank."""
    measures, traits, context, shares, beyond = (
        example[name] for name in ("measures", "traits", "context", "shares", "beyond")
    )
    room = len(beyond) - CROP_CELLS
    rows, cols = (slice(start, start + CROP_CELLS) for start in rng.integers(-5, room + 6, 2).clip(0, room))
    first, last = 0, len(shares)
    if rng.random() < 0.12:
        cut = int(rng.integers(1, len(shares) - 1))
        first, last = (cut, last) if rng.random() < 0.5 else (0, last - cut)
    shares, beyond = shares[:, rows, cols], beyond[rows, cols]
    beyond = np.minimum(beyond + shares[: max(first - 1, 0)].sum(0) + shares[last + 1 :].sum(0), 1)
    shares = np.add.reduceat(shares, [0, *range(first + 1, last)])
    # Jitter keeps the network from knowing a scene by its camera.
    traits = traits[first:last] + rng.normal(0, 0.15, traits.shape[1])
    traits[:, -1] = np.linspace(-1, 1, len(traits))
    context = context[rows, cols] + rng.normal(0, 0.1, context.shape[-1])
    maps = [measures[first:last, rows, cols], context, shares[..., None], beyond[..., None]]
    order = np.arange(measures.shape[-1])
    per_prior = order[:-2].reshape(3, -1)
    if rng.random() < 0.5:
        maps = [each.swapaxes(-3, -2) for each in maps]
        per_prior[:, [0, 1, 7, 8]] = per_prior[:, [1, 0, 8, 7]]  # across and down change places
    for axis in (-3, -2):
        if rng.random() < 0.5:
            maps = [np.flip(each, axis) for each in maps]
            per_prior[:, [2, 3]] = per_prior[:, [3, 2]]  # and so do the diagonals
    return {
        "measures": maps[0].take(order, -1),
        "traits": traits,
        "context": maps[1],
        "shares": maps[2][..., 0],
        "beyond": maps[3][..., 0],
    }
