"""What a multiplexed capture hands to the solvers."""

from collections.abc import Sequence
from dataclasses import dataclass

from rig.arrays import Floats
from rig.picture import Picture


@dataclass(frozen=True)
class Exposures:
    """M frames of N views: `frame[i] = sum_j matrix[colour, i, j] * gains[j] * view[j] + leak`.

    Attributes:
        frames: same size and pattern. Clipped pixels carry no information.
        matrix: (3, M, N), or (1, M, N) for all colours alike; 0 is an opaque cell. Rows may repeat.
            A row of zeros is an opaque frame. With one, `leak` (light through closed cells and around
            the grid) is an unknown picture common to all frames; without one it is zero.
        grid: rows and columns of views; view j is at `divmod(j, columns)`.
        gains: (N or 1, h, w, 3 or 1), smooth maps stretched over the frames, or None for all ones.
        cell_fill: on a real rig, a cell's width over the spacing of cells, so that a view's blur is
            this times its disparity. None when the optics are unknown.
        baseline_ratio: the vertical spacing of views over the horizontal. Disparity is horizontal.
    """

    frames: Sequence[Picture]
    matrix: Floats
    grid: tuple[int, int]
    gains: Floats | None = None
    cell_fill: float | None = None
    baseline_ratio: float = 1.0
