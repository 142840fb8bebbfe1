"""What every page has: a stage, a panel of controls beside it, and a place in the remembered layout."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QPushButton, QSplitter, QTabWidget, QWidget

from gui.desk import Desk
from gui.widgets.controls import framed

PANEL_WIDTH = 316


class Page(QSplitter):
    def __init__(self, desk: Desk) -> None:
        super().__init__(Qt.Orientation.Horizontal, childrenCollapsible=False)
        self.desk = desk

    def arrange(self, stage: QLayout, panel: QWidget) -> None:
        """Finish building the page, and call `refresh` now and whenever the rig or the jobs change."""
        stage.setContentsMargins(12, 10, 12, 10)
        panel.setMinimumWidth(PANEL_WIDTH)
        self.addWidget(framed(stage))
        self.addWidget(panel)
        self.setStretchFactor(0, 1)
        self.setSizes([10_000, PANEL_WIDTH])
        self.desk.station.changed.connect(self.refresh)
        self.desk.jobs.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        """Enable what can be done now."""
        raise NotImplementedError

    def main_button(self) -> QPushButton:
        """Return the button that F5 presses."""
        raise NotImplementedError

    def undo(self) -> None:
        """Only pages with something to draw on have anything to undo."""

    def redo(self) -> None:
        """As for `undo`."""

    def restore_layout(self, name: str) -> None:
        if state := self.desk.preferences.value(f"layout/{name}"):
            self.restoreState(state)

    def save_layout(self, name: str) -> None:
        self.desk.preferences.setValue(f"layout/{name}", self.saveState())


def tabs(**panels: QWidget) -> QTabWidget:
    made = QTabWidget(documentMode=True)
    made.setObjectName("side")
    made.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
    made.tabBar().setDrawBase(False)
    for name, panel in panels.items():
        made.addTab(panel, name)
    return made
