"""The choices that the thesis leaves open. The defaults are its published settings."""

from dataclasses import dataclass
from typing import Literal, get_args

from rig.errors import RigError

Method = Literal["best", "thesis"]
Prior = Literal["dependent", "independent", "yuv", "gaussian"]
Solver = Literal["irls", "em"]
Classifier = Literal["weights", "error", "svm"]


def require_choice(value: str, choices: object, what: str) -> None:
    """Refuse a value that is not in a `Literal`."""
    if value not in get_args(choices):
        raise RigError(f"'{value}' is not a {what}; use one of {', '.join(get_args(choices))}.")


@dataclass(frozen=True)
class ThesisOptions:
    """How `method="thesis"` deconvolves and classifies. The Gaussian prior needs no solver."""

    prior: Prior = "dependent"
    solver: Solver = "irls"
    classifier: Classifier = "weights"

    def __post_init__(self) -> None:
        require_choice(self.prior, Prior, "prior")
        require_choice(self.solver, Solver, "solver")
        require_choice(self.classifier, Classifier, "classifier")
