"""Where masks come from, other than the brush: ready-made sets, and searches."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from gui.desk import Desk, Purpose
from gui.widgets.controls import button, column, heading
from gui.widgets.fields import Choice, Form, Number, Tick
from rig.files.masksets import placed_grid
from rig.limits import MAX_GRID_SIDE
from rig.masks import codes, sets
from rig.masks.code_search import design_codes
from rig.masks.grid import Grid
from rig.masks.light import RigModel
from rig.masks.maskset import MaskSet
from rig.masks.schemes import Scheme
from rig.masks.search import best_set
from rig.progress import Progress

_KINDS: dict[Purpose, dict[str, str]] = {
    "light-field": {
        "default": "Low-noise cyclic set",
        "paper": "The paper's 5 of 9",
        "scan": "One cell at a time",
        "blank": "Blank",
    },
    "coded": {"pair": "The usual pair", "single": "The usual single code", "blank": "Blank"},
}
_SCHEMES = {
    Scheme.PAIR: "Pair of shots",
    Scheme.SINGLE: "One shot",
    Scheme.PER_CHANNEL: "Per colour, two shots",
}


class DesignPanel(QWidget):
    """`rig` gives the model that searches are for."""

    designed = Signal(object, str)
    """New masks, and their purpose."""
    previewed = Signal(object)
    """The best masks so far of a search. `searched` follows the last, however the search ends."""
    searched = Signal()

    def __init__(self, desk: Desk, rig: Callable[[], RigModel]) -> None:
        super().__init__()
        self._desk, self._rig = desk, rig
        self._purpose: Purpose = "light-field"
        self.start = Form(
            kind=("Start from", Choice(), "A ready-made set."),
            rows=("Rows", Number(3, 1, MAX_GRID_SIDE), "Cells down the grid."),
            cols=("Columns", Number(3, 1, MAX_GRID_SIDE), "Cells across the grid."),
            cell_px=(
                "Cell size",
                Number(0, 0, 104, "px", blank="To fit 30 px"),
                "A cell's side, in LCD pixels.",
            ),
        )
        self.search = Form(
            shots=(
                "Shots",
                Number(0, 0, 1000, blank="One per cell"),
                "Fewer shots than cells trade quality for time.",
            ),
            scheme=(
                "Scheme",
                Choice(_SCHEMES),
                "The panel has no colour, so per-colour codes take two exposures.",
            ),
            greys=("", Tick("Use the two greys"), "Let the search use the panel's middle levels."),
        )
        self.optimise_button = button(
            "Optimise", self._optimise, "Search for the best masks on this grid, for this rig."
        )
        generate = button("Generate", self._generate, "Replace the masks. This can be undone.")
        self.setLayout(
            column(
                heading("Generate"),
                self.start,
                generate,
                heading("Search"),
                self.search,
                self.optimise_button,
            )
        )
        self.search.set_values({"scheme": desk.scheme})
        self.search["scheme"].changed.connect(lambda: desk.set_scheme(self.search["scheme"].value()))
        desk.jobs.changed.connect(lambda: self.optimise_button.setEnabled(not desk.jobs.busy("processing")))

    def set_purpose(self, purpose: Purpose, grid: Grid) -> None:
        self._purpose = purpose
        self.start["kind"].offer(_KINDS[purpose])
        self.start.set_values({"rows": grid.rows, "cols": grid.cols} if grid.cell_px > 1 else {})
        self.search.show_only(["scheme" if purpose == "coded" else "shots", "greys"])

    def _grid(self) -> Grid:
        return placed_grid(*(self.start[key].value() for key in ("rows", "cols", "cell_px")))

    def _generate(self) -> None:
        kind, cell_px = self.start["kind"].value(), self.start["cell_px"].value()
        if kind in ("pair", "single", "paper"):
            rows, cols = (3, 3) if kind == "paper" else codes.CODE_GRID.shape
            self.start.set_values({"rows": rows, "cols": cols})
        shape, purpose = (self.start["rows"].value(), self.start["cols"].value()), self._purpose
        makers = {
            "default": lambda: sets.default_set(*shape),
            "scan": lambda: sets.scan_set(*shape),
            "paper": sets.paper_set,
            "pair": lambda: codes.code_pair().values,
            "single": lambda: codes.single_code().values,
            "blank": lambda: np.zeros(shape).ravel(),
        }
        self._desk.jobs.newest(
            (self, "generate"),
            lambda: MaskSet(placed_grid(*shape, cell_px), makers[kind]()),
            lambda masks: self.designed.emit(masks, purpose),
        )

    def _optimise(self) -> None:
        purpose, wanted, rig = self._purpose, self.search.values(), self._rig()

        def search(progress: Progress) -> MaskSet:
            if purpose == "coded":
                return design_codes(wanted["scheme"], grid, rig, greys=wanted["greys"], progress=progress)
            return best_set(
                grid, wanted["shots"] or grid.cells, rig, greys=wanted["greys"], progress=progress
            )

        with self._desk.refusals():
            grid = self._grid()
            self._desk.jobs.start(
                "processing",
                "Optimising masks",
                search,
                lambda masks: self.designed.emit(masks, purpose),
                preview=self.previewed.emit,
                ended=self.searched.emit,
            )
