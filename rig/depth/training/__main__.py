"""`python -m rig.depth.training FOLDER` remakes the depth network's weights. It needs PyTorch."""

from pathlib import Path

import numpy as np
import typer

from rig import atomic
from rig.depth.network import WEIGHTS_FILE
from rig.depth.training.examples import random_example

RIG_PAIR_SHARE = 0.1


def main(folder: Path, scenes: int = 780, steps: int = 8000) -> None:
    """Keep the examples in FOLDER (7 MB each), then fit the network to them."""
    paths = [folder / f"{seed}.npz" for seed in range(scenes)]
    for seed, path in enumerate(paths):
        if not path.exists():
            with atomic.replacing(path) as scratch:
                np.savez(
                    scratch, allow_pickle=False, **random_example(seed, seed >= (1 - RIG_PAIR_SHARE) * scenes)
                )
    from rig.depth.training.fit import fit

    with atomic.replacing(WEIGHTS_FILE) as scratch:
        np.savez(scratch, allow_pickle=False, **fit([dict(np.load(path)) for path in paths], steps))


if __name__ == "__main__":
    typer.run(main)
