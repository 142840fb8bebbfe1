"""The panel's own controls: contrast, test patterns, and the masks stored on its board."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QWidget

from drivers.lcd.interface import StoresMasks
from gui.desk import Desk
from gui.widgets import dialogs
from gui.widgets.controls import button, column, heading, note, row
from gui.widgets.fields import Choice, Form, Number, Text, Tick
from gui.wording import counted
from rig.acquire.bench import Bench
from rig.acquire.live import mask_bitmap
from rig.errors import RigError
from rig.masks.maskset import MaskSet
from rig.panel_patterns import panel_pattern, store_set
from rig.settings import Settings

_ADJUSTING = "Setting the panel"
_PATTERNS = {"f": "Letter F", "greys": "Four levels", "clear": "All clear", "opaque": "All opaque"}


class BoardPanel(QWidget):
    """`selection` gives the masks in the editor and the index of the one shown."""

    def __init__(self, desk: Desk, selection: Callable[[], tuple[MaskSet, int]]) -> None:
        super().__init__()
        self._desk, self._selection = desk, selection
        self._settings_shown: Settings | None = None
        self.drive = Form(
            contrast=(
                "Contrast",
                Number(95, 0, 255),
                "The controller's contrast byte, 0 to 255. Calibrations are tied to it.",
            ),
            grey_gap=("Grey gap", Number(3, 0, 3), "The gap between the two greys, 0 (narrow) to 3 (wide)."),
        )
        self.drive.changed.connect(self._set_drive)
        self.mounting = Form(
            orientation=("Orientation", Number(0, 0, 7), "0 to 3 quarter turns; 4 to 7 are mirrored too."),
            inverted=("", Tick("Dark when driven"), "Tick this if the F comes out dark on a clear panel."),
        )
        self.mounting.changed.connect(lambda: self._set_mounting(known=False))
        self._upright = button(
            "The F reads upright",
            lambda: self._set_mounting(known=True),
            "Confirm the mounting by eye, from behind the camera. Or calibrate the alignment.",
        )
        self.pattern = Choice(_PATTERNS)
        self.stored = QListWidget()
        self.stored.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.stored.setFixedHeight(110)
        self.stored.itemSelectionChanged.connect(self._enable)
        self.name = Text("Name: a-z, 0-9, - and _")
        self._recall = button("Show", self._show_stored, "Put the selected stored mask on the panel.")
        self._delete = button("Delete", self._delete_stored, "Remove the selected masks from the board.")
        self._storing = QWidget()
        self._storing.setLayout(
            column(
                heading("Stored on the board"),
                note("The unit's own buttons step through these."),
                self.stored,
                row(self._recall, self._delete),
                self.name,
                row(
                    button("Store mask", self._store_mask, "Keep the selected mask in the board's flash."),
                    button(
                        "Store set", self._store_set, "Keep an opaque mask and then the whole set, numbered."
                    ),
                ),
            )
        )
        test = button("Show pattern", self._show_pattern, "The F should read upright from behind the camera.")
        self.setLayout(
            column(
                heading("Drive"),
                self.drive,
                heading("Test and mounting"),
                row(self.pattern, test),
                self.mounting,
                self._upright,
                self._storing,
            )
        )

    def refresh(self) -> None:
        station = self._desk.station
        self.setEnabled(station.has_lcd and (station.free or self._adjusting()))
        if status := station.status:
            if station.free and status.settings != self._settings_shown:
                self._settings_shown = status.settings
                self.drive.set_values(vars(status.settings.lcd))
                self.mounting.set_values(vars(status.settings.lcd))
            self._upright.setEnabled(not status.settings.lcd.mounting_known)
            names = list(status.stored_masks or ())
            if names != [self.stored.item(index).text() for index in range(self.stored.count())]:
                self.stored.clear()
                self.stored.addItems(names)
            self._storing.setEnabled(status.stored_masks is not None)
        self._enable()

    def _adjusting(self) -> bool:
        """Disabling a field would take the keyboard from it between two steps of its value."""
        return all(job.title == _ADJUSTING for job in self._desk.jobs.shown if job.lane == "devices")

    def _enable(self) -> None:
        self._recall.setEnabled(len(self.stored.selectedItems()) == 1)
        self._delete.setEnabled(bool(self.stored.selectedItems()))

    def _set_drive(self) -> None:
        values = self.drive.values()
        self._desk.station.run(_ADJUSTING, lambda bench, _: bench.change_panel(**values))

    def _set_mounting(self, known: bool) -> None:
        values = self.mounting.values()

        def mount(bench: Bench, _: object) -> None:
            bench.change_panel(**values, mounting_known=known)
            bench.panel.show(panel_pattern("f", bench.panel.mounting.shape))

        def refused(error: Exception) -> None:
            self._settings_shown = None
            self._desk.refuse(error)
            self.refresh()

        self._desk.station.run(_ADJUSTING, mount, failed=refused)

    def _show_pattern(self) -> None:
        name = self.pattern.value()
        self._desk.station.run(
            "Showing a pattern",
            lambda bench, _: bench.panel.show(panel_pattern(name, bench.panel.mounting.shape)),
        )

    def _on_board(self, title: str, work: Callable[[Bench, StoresMasks], Any]) -> None:
        def checked(bench: Bench, _: object) -> None:
            if not isinstance(bench.lcd, StoresMasks):
                raise RigError("This panel has no board to store masks on.")
            work(bench, bench.lcd)

        self._desk.station.run(title, checked)

    def _show_stored(self) -> None:
        name = self.stored.selectedItems()[0].text()

        def show(bench: Bench, board: StoresMasks) -> None:
            bench.settings.lcd.require_stored_masks_fit(bench.panel)
            board.show_stored(name)

        self._on_board("Showing a stored mask", show)

    def _store(self, title: str, work: Callable[[Bench, StoresMasks], Any]) -> None:
        def store(bench: Bench, board: StoresMasks) -> None:
            bench.settings.lcd.require_stored_masks_fit(bench.panel)
            bench.change_panel(stored_mounting=bench.panel.mounting)
            work(bench, board)

        self._on_board(title, store)

    def _delete_stored(self) -> None:
        names = [item.text() for item in self.stored.selectedItems()]

        def delete(_: Bench, board: StoresMasks) -> None:
            for name in names:
                board.delete_mask(name)

        if dialogs.confirm(self, "Delete masks", f"Delete {counted(len(names), 'mask')} from the board?"):
            self._on_board("Deleting masks", delete)

    def _store_mask(self) -> None:
        name, (masks, index) = self.name.value(), self._selection()
        taken = self.stored.findItems(name, Qt.MatchFlag.MatchExactly)
        if not taken or dialogs.confirm(self, "Replace a mask", f"Replace the board's mask {name}?"):
            self._store(
                "Storing a mask",
                lambda bench, board: board.store_mask(name, mask_bitmap(bench, masks, index)),
            )

    def _store_set(self) -> None:
        name, (masks, _) = self.name.value() or "set", self._selection()

        def store(bench: Bench, board: StoresMasks) -> None:
            bench.settings.lcd.require_mounting()
            store_set(board, name, masks, bench.panel.mounting.shape, bench.conditions().pupil_px, False)

        self._store("Storing a set", store)
