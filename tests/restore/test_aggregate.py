from itertools import product

import numpy as np
import pytest

from rig.restore import aggregate
from rig.restore.aggregate import Edges


def test_sums_fall_off_with_distance_and_edges():
    impulse, across = np.zeros((2, 1, 7, 9), np.float32)
    impulse[0, 2, 3], across[0, :, 6] = 1, 2
    y, x = np.indices((7, 9))
    expected = np.exp(-(abs(y - 2) + abs(x - 3)) / 4 - 2 * (x >= 6))
    sums = aggregate.sum_within_edges(impulse, Edges(across[0], np.zeros((7, 9), np.float32)), 4)
    np.testing.assert_allclose(sums[0], expected, rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-4, 1e3])
def test_smoothing_removes_noise_and_keeps_the_guides_edge(scale):
    random = np.random.default_rng(0)
    step = np.repeat([np.arange(60) >= 25], 40, axis=0).astype(np.float32)
    edges = aggregate.edge_strengths(scale * (step + random.normal(0, 0.02, step.shape)))
    rough = (step + random.normal(0, 0.3, step.shape)).astype(np.float32)
    assert abs(aggregate.smooth_within_edges(rough[None], edges, 8)[0] - step).max() < 0.2


@pytest.mark.parametrize("turned", [False, True])
def test_paths_along_one_line_find_the_true_minimum(turned):
    random = np.random.default_rng(1)
    costs, edge = random.random((4, 1, 6), np.float32), random.random((1, 6), np.float32)
    paths = np.array(list(product(range(4), repeat=6)))
    penalties = np.minimum(0.2 * abs(np.diff(paths)), 0.5 / (1 + edge[0, 1:]))
    energies = costs[paths, 0, np.arange(6)].sum(axis=1) + penalties.sum(axis=1)
    best = np.array([[energies[paths[:, x] == level].min() for x in range(6)] for level in range(4)])
    if turned:
        total = aggregate.semi_global(costs.mT, Edges(0 * edge.T, edge.T), 0.2, 0.5).mT
    else:
        total = aggregate.semi_global(costs, Edges(edge, 0 * edge), 0.2, 0.5)
    # The four directions count the pixel's own cost four times, where a whole path counts it once.
    found = (4 * total - 3 * costs)[:, 0]
    np.testing.assert_allclose(found - found.min(axis=0), best - best.min(axis=0), atol=1e-5)


def test_the_lowest_level_is_fractional_and_in_range():
    costs = (np.arange(5.0)[:, None, None] - [[-1, 1.3, 2.75, 9]]) ** 2
    np.testing.assert_allclose(aggregate.lowest_level(costs), [[0, 1.3, 2.75, 4]], atol=1e-6)
