"""The doctor's findings, the ways to start, and the settings."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QPushButton

from gui.desk import Desk
from gui.pages.page import Page
from gui.widgets import dialogs
from gui.widgets.controls import STRETCH, Label, button, column, framed, heading, note, row, side_panel
from gui.widgets.fields import Choice, Form, Number, PathField, Text, Tick
from gui.wording import in_window_terms

# This page is up before the library has loaded, so it imports what it needs as it goes.
if TYPE_CHECKING:
    from rig.acquire.bench import Bench
    from rig.doctor import Finding
    from rig.settings import Settings

_TABLES = {
    "lens": {"focal_length_mm": "focal_length_mm", "focus_m": "focus_m"},
    "camera": {"pixel_um": "pixel_um", "driver": "camera_driver", "folder": "folder"},
    "lcd": {"driver": "lcd_driver", "port": "port"},
    "lamp": {"mains_hz": "mains_hz"},
}
"""The field that edits each setting."""


class RigPage(Page):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.findings: Sequence[Finding] = ()
        self._listed: Sequence[Finding] | None = None
        self.headline, self._advice = Label(role="title"), note()
        self._list = QGridLayout()
        self._list.setHorizontalSpacing(12)
        self._list.setVerticalSpacing(9)
        self._list.setContentsMargins(16, 14, 16, 14)
        self._list.setColumnStretch(2, 1)
        self._card = framed(self._list, "card")
        self.connect_button = button(
            "Check and connect", self.examine, "Look for the LCD and the camera.", primary=True
        )
        self.disconnect_button = button(
            "Disconnect", desk.station.disconnect_devices, "Free the rig for scripts."
        )
        self.simulate_button = button(
            "Use the simulator", self._simulate, "Everything works, marked as simulated."
        )
        stored = button(
            "Open a session", lambda: desk.go("sessions"), "Process, look at and export earlier work."
        )
        ways = row(
            _way(
                "Real rig",
                "Plug in the LCD and the camera, and switch the camera on.",
                self.connect_button,
                self.disconnect_button,
            ),
            _way(
                "Simulated rig",
                "The real drivers and firmware, with a simulated panel, lens and scene.",
                self.simulate_button,
            ),
            _way("Stored session", "No devices are needed to process, compare and export.", stored),
            spacing=12,
        )
        self.settings = Form(
            focal_length_mm=(
                "Focal length",
                Number(50, 1, 5000, "mm", 1),
                "The lens's focal length, in millimetres.",
            ),
            focus_m=(
                "Focused at",
                Number(0, 0, 1000, "m", 3, 0.05, "Unknown"),
                "Metres from the lens to the plane in focus. Depth in metres needs it.",
            ),
            pixel_um=(
                "Pixel pitch",
                Number(5.5, 0.5, 100, "µm", 2, 0.1),
                "The sensor's pixel pitch, in micrometres.",
            ),
            mains_hz=(
                "Mains",
                Choice({50: "50 Hz", 60: "60 Hz"}),
                "Shutter times are chosen to cancel its flicker.",
            ),
            camera_driver=(
                "Camera",
                Choice({"gphoto2": "USB (gphoto2)", "folder": "Watched folder"}),
                "How pictures arrive.",
            ),
            folder=(
                "Folder",
                PathField(lambda: dialogs.ask_folder(self, "The folder to watch"), "For a watched folder"),
                "Where the maker's tethering program saves its RAW files.",
            ),
            lcd_driver=(
                "LCD",
                Choice({"serial": "Pico over USB", "ft232h": "FT232H"}),
                "What drives the panel.",
            ),
            port=(
                "Port",
                Text("Found by itself"),
                "A serial port, only if the search does not find the board.",
            ),
        )
        self.gel = Tick(
            "No LCD: a fixed gel aperture", tip="Connect the camera alone, for depth through a gel."
        )
        self.save_button = button(
            "Save settings", self._save, "A change of device takes effect on connecting."
        )
        self._flash_button = button(
            "Install firmware", self._flash, "Copy the firmware to a Pico with MicroPython."
        )
        self._adopt_button = button(
            "Adopt this LCD",
            self._adopt,
            "Use the one panel that is attached, in place of the one remembered.",
        )
        self._raw_button = button("Set camera to RAW", self._select_raw, "Save RAW files, and no JPEGs.")
        self.arrange(
            column(self.headline, self._advice, ways, self._card, STRETCH, spacing=12),
            side_panel(
                heading("Settings of the real rig"),
                self.settings,
                self.gel,
                self.save_button,
                heading("Cures"),
                self._flash_button,
                self._adopt_button,
                self._raw_button,
            ),
        )
        self._settings_read = False
        desk.jobs.changed.connect(self._read_settings_once)

    def main_button(self) -> QPushButton:
        return self.connect_button

    def examine(self, then: Callable[[], object] | None = None) -> None:
        """Run the doctor, and connect if both devices answer. A missing one never starts the simulator."""
        from rig.doctor import examine

        def found(findings: list["Finding"]) -> None:
            self.findings = findings
            answering = {finding.subject for finding in findings if finding.ok}
            if answering >= ({"Camera"} if self.gel.value() else {"Camera", "LCD"}):
                self.desk.station.connect_devices(not self.gel.value(), then)

        self.desk.station.disconnect_devices()
        folder = self.desk.sessions_folder
        self.desk.jobs.start("devices", "Looking for the rig", lambda _: examine(output_folder=folder), found)

    def refresh(self) -> None:
        station, busy = self.desk.station, self.desk.jobs.busy("devices")
        findings = station.status.findings if station.status else () if station.connected else self.findings
        if station.simulator:
            words = (
                "The simulated rig is running",
                "Choose its scene and inject faults in the simulator panel (F9).",
            )
        elif station.connected and all(finding.ok for finding in findings):
            words = (
                "The rig is ready",
                "Work down the pages: masks, focus and exposure, calibration, capture.",
            )
        elif station.connected:
            words = "The rig needs attention", "Each problem below says how to cure it."
        elif busy:
            words = "Starting…", "This takes a moment."
        else:
            words = (
                "No rig is connected",
                "Cure what is listed below and check again, or work without the hardware.",
            )
        self.headline.setText(words[0])
        self._advice.setText(words[1])
        self._list_findings(findings)
        for control in (self.connect_button, self.simulate_button, self.save_button):
            control.setEnabled(not busy)
        self.simulate_button.setText("Simulator panel" if station.simulator else "Use the simulator")
        self.disconnect_button.setVisible(station.connected and not station.simulator)
        self.disconnect_button.setEnabled(not busy)
        self._flash_button.setEnabled(not busy and not station.connected)
        self._adopt_button.setEnabled(not busy and not station.connected)
        self._raw_button.setEnabled(station.free and not station.simulator)

    def _list_findings(self, findings: Sequence["Finding"]) -> None:
        if findings == self._listed:
            return
        self._listed = findings
        self._card.setVisible(bool(findings))
        while item := self._list.takeAt(0):
            if old := item.widget():
                old.hide()
                old.deleteLater()
        for line, finding in enumerate(findings):
            light = Label()
            light.say("✓" if finding.ok else "✗", "good" if finding.ok else "bad")
            self._list.addWidget(light, line, 0, Qt.AlignmentFlag.AlignTop)
            self._list.addWidget(Label(finding.subject, "strong"), line, 1, Qt.AlignmentFlag.AlignTop)
            self._list.addWidget(Label(in_window_terms(finding.message), wrap=True), line, 2)

    def _simulate(self) -> None:
        if self.desk.station.simulator:
            self.desk.go("simulator")
        else:
            self.desk.station.simulate(lambda: self.desk.go("capture"))

    def _read_settings_once(self) -> None:
        def read() -> "Settings":
            from rig.settings import load_settings

            return load_settings()

        def show(settings: "Settings") -> None:
            for table, fields in _TABLES.items():
                self.settings.set_values(
                    {field: getattr(getattr(settings, table), key) for key, field in fields.items()}
                )

        if not self._settings_read and not self.desk.jobs.shown:
            self._settings_read = True
            self.desk.jobs.newest(self, read, show)

    def _save(self) -> None:
        from rig.acquire.status import change_settings

        typed = self.settings.values()
        typed["port"] = typed["port"] or None
        typed["folder"] = typed["folder"] if typed["camera_driver"] == "folder" else None
        tables: Any = {
            table: {key: typed[field] for key, field in fields.items()} for table, fields in _TABLES.items()
        }
        if self.desk.station.connected:
            self.desk.station.run("Saving", lambda bench, _: change_settings(bench, **tables), self._saved)
        else:
            self.desk.jobs.start("devices", "Saving", lambda _: change_settings(None, **tables), self._saved)

    def _saved(self, _: object) -> None:
        self.desk.tell("The settings are saved.")

    def _flash(self) -> None:
        from drivers.lcd.flashing import flash, only_pico

        self.desk.jobs.start(
            "devices", "Installing firmware", lambda _: flash(only_pico()), lambda _: self.examine()
        )

    def _adopt(self) -> None:
        from rig.settings import adopt_lcd, load_settings

        self.desk.jobs.start(
            "devices", "Finding the LCD", lambda _: adopt_lcd(load_settings()), lambda _: self.examine()
        )

    def _select_raw(self) -> None:
        from drivers.camera.interface import SelectsRaw
        from rig.errors import RigError

        def select(bench: "Bench", _: object) -> None:
            if not isinstance(bench.camera, SelectsRaw):
                raise RigError("This camera cannot be set from here. Choose RAW in its own menu.")
            bench.camera.select_raw()

        self.desk.station.run("Selecting RAW", select)


def _way(title: str, words: str, *buttons: QPushButton) -> QFrame:
    return framed(
        column(Label(title, "figure"), note(words), STRETCH, row(*buttons, STRETCH), margin=16, spacing=8),
        "card",
    )
