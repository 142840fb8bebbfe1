"""Depth from coded shots: the map, the sharp picture, refocusing, and strokes that correct it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QShowEvent
from PySide6.QtWidgets import QPushButton

from gui.desk import Desk
from gui.pages.exporting import export_depth
from gui.pages.page import Page, tabs
from gui.pages.processing_form import CURVE_TIP, CURVES, RegionTick, set_choices, suspect_field
from gui.widgets import dialogs
from gui.widgets.controls import Line, Segments, button, column, heading, note, row, side_panel
from gui.widgets.fields import Choice, Form, Number, Slider, Tick
from gui.widgets.pictures import ColourBar, PictureView
from gui.wording import counted, explain, in_window_terms
from rig import display
from rig.arrays import Integers
from rig.depth.strokes import Stroke
from rig.processing.coded import Sources
from rig.processing.depth import StoredDepth, list_depth_results, process_depth
from rig.processing.depth_edits import parameters_of, set_number_of, with_strokes
from rig.processing.recent import new_folder
from rig.processing.viewing import DepthViewer
from rig.progress import Progress
from rig.store.session import Session
from rig.store.sets import ShotSet

_MODES = {
    "depth": ("Depth", "Metres from the lens. Grey is unknown: blank, clipped or out of range."),
    "confidence": ("Confidence", "From 0 to 1. Below 0.5 the depth counts as unknown."),
    "sharp": ("All in focus", "The sharp picture. Click it to refocus."),
    "refocused": ("Refocused", "Click to focus there."),
}
_NO_SESSION = 'Add a "Depth codes" step on the Capture page and run it, or choose pictures under Options.'


class DepthPage(Page):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.viewer: DepthViewer | None = None
        self.strokes: list[Stroke] = []
        self.banks: list[Path] = []
        self._stored: dict[Path, StoredDepth] = {}
        self._listed: Session | None = None
        self._pictures: list[Path] = []
        self._drawn: list[QPointF] = []
        self.mode, self.result = Segments(_MODES), Choice(hint="No result yet")
        self.view, self.bar, self.readout, self.notes = PictureView(), ColourBar(), Line(), note()
        self.lens = Form(
            focus_m=("Focus", Number(1, 0.01, 1000, "m", 3, 0.01), "The distance in focus, in metres."),
            blur_px=("Aperture", Slider(0, 40), "The blur across the scene's whole depth, 0 to 40 pixels."),
        )
        self.lens.set_values({"blur_px": 15})
        self.tool = Segments(
            {
                "focus": ("Refocus", "Click the picture to focus there."),
                "pick": ("Pick depth", "Click a place whose depth is right, to paint with it."),
                "paint": ("Paint", "Draw over a place whose depth is wrong or unknown."),
            }
        )
        self.brush = Form(
            depth_m=("Depth", Number(1, 0.01, 1000, "m", 3, 0.01), "The depth to paint, in metres."),
            radius_px=("Radius", Number(8, 1, 200, "px"), "The brush's radius, in pixels of the picture."),
        )
        self.apply_button = button(
            "Apply", self._apply, "Solve again around the strokes. The result as it is now is kept too."
        )
        self._undo_button = button("Undo stroke", self.undo, "Take back the last stroke (Ctrl+Z).")
        self.options = Form(
            set_number=("Set", Choice(), "Which of the session's coded sets."),
            method=(
                "Method",
                Choice({"best": "Best", "thesis": "The thesis's"}),
                "The thesis's method is far slower, and is for comparison.",
            ),
            smoothing=(
                "",
                Tick("Smooth along the picture's edges", True),
                "Fill blank areas from their surroundings.",
            ),
            accept_suspect=suspect_field(),
        )
        self._region, self._banks_words = RegionTick(desk), note()
        self._curve = Form(curve=("Curve", Choice(CURVES), CURVE_TIP))
        self.estimate_button = button(
            "Estimate", self._estimate_set, "With the choices under Options (F5).", primary=True
        )
        self.export_button = button(
            "Export…", self._export, "Float maps, pictures and a point cloud (Ctrl+E)."
        )
        self._lay_out()
        self._connect()
        self._set_banks([])

    def main_button(self) -> QPushButton:
        return self.estimate_button

    def take(self, subject: ShotSet | StoredDepth | Literal["options"]) -> None:
        self._list_if_shown()
        if isinstance(subject, ShotSet):
            self.options["set_number"].set_value(subject.number)
            self._estimate_set()
        elif isinstance(subject, StoredDepth):
            self._open(subject)
        else:
            self.tabs.setCurrentIndex(1)

    def refresh(self) -> None:
        idle, shown = not self.desk.jobs.busy("processing"), self.viewer is not None
        self.estimate_button.setEnabled(idle and self.options["set_number"].count() > 0)
        self.result.setEnabled(bool(self._stored))
        for control in (self.mode, self.lens, self.tool, self.brush, self.export_button):
            control.setEnabled(shown)
        for stroking in (self.apply_button, self._undo_button):
            stroking.setEnabled(idle and bool(self.strokes))
        self.apply_button.setText(
            f"Apply {counted(len(self.strokes), 'stroke')}" if self.strokes else "Apply"
        )
        self.bar.setVisible(shown and self.mode.value() in ("depth", "confidence"))

    def undo(self) -> None:
        self._set_strokes(self.strokes[:-1])

    def showEvent(self, event: QShowEvent) -> None:
        self._list_if_shown()

    def _lay_out(self) -> None:
        tools = row(self.mode, self.result, self.estimate_button, self.export_button, spacing=10)
        tools.setStretch(1, 1)
        look = side_panel(
            heading("The pointer will"),
            self.tool,
            heading("Refocus"),
            self.lens,
            heading("Correcting strokes"),
            self.brush,
            row(self.apply_button, self._undo_button),
            self.notes,
        )
        choose = button(
            "Choose…",
            lambda: self._set_banks(dialogs.ask_files(self, "PSF banks", "PSF banks (*.npz)")),
            "One for each code, in name order.",
        )
        estimate = side_panel(
            self.options,
            self._region,
            heading("PSF banks"),
            self._banks_words,
            row(choose, button("Forget", lambda: self._set_banks([]), "Use the session's own.")),
            heading("Pictures taken elsewhere"),
            self._curve,
            button(
                "Choose pictures…",
                self._estimate_pictures,
                "One for each of the PSF banks above, in name order.",
            ),
        )
        self.tabs = tabs(Look=look, Options=estimate)
        self.arrange(column(tools, row(self.view, self.bar), self.readout, spacing=8), self.tabs)

    def _connect(self) -> None:
        self.view.overlay = self._paint_strokes
        self.mode.changed.connect(self._draw)
        self.lens.changed.connect(self.mode.buttons["refocused"].click)
        self.result.changed.connect(lambda: self._open(self._stored[self.result.value()]))
        self.view.hovered.connect(self._read_out)
        self.view.clicked.connect(self._click)
        self.view.pressed.connect(self._extend_stroke)
        self.view.dragged.connect(lambda at, _: self._extend_stroke(at))
        self.view.released.connect(self._end_stroke)
        self.desk.session_changed.connect(self._list_if_shown)

    def _set_banks(self, banks: list[Path]) -> None:
        self.banks = sorted(banks)
        own = "The session's own: measured on the rail, or else predicted."
        self._banks_words.setText(", ".join(bank.name for bank in self.banks) or own)

    def _list_if_shown(self) -> None:
        session = self.desk.session
        if not self.isVisible() or (session is self._listed and self.view.empty):
            return
        self._listed, self._stored, self._pictures, numbers = session, {}, [], []
        with self.desk.refusals():
            numbers = [one.number for one in session.sets if one.record.kind == "coded"] if session else []
            self._stored = {one.folder: one for one in list_depth_results(session.folder)} if session else {}
        self.options["set_number"].offer(set_choices(numbers))
        self.result.offer({folder: describe(stored) for folder, stored in self._stored.items()})
        self._clear('This session has no depth yet. Press "Estimate".' if numbers else _NO_SESSION)
        if self._stored:
            self._open(next(iter(self._stored.values())))

    def _clear(self, empty: str) -> None:
        self.viewer = None
        self.view.show_nothing(empty)
        self.notes.say("")
        self.readout.say("")
        self._set_strokes([])

    def _open(self, stored: StoredDepth) -> None:
        self._stored[stored.folder] = stored
        self.result.offer({folder: describe(one) for folder, one in self._stored.items()})
        self.result.set_value(stored.folder)
        self._clear("Opening…")
        self.desk.jobs.newest(
            self, lambda: DepthViewer(stored), self._show, lambda error: self._clear(explain(error))
        )

    def _show(self, viewer: DepthViewer) -> None:
        if viewer.stored.folder != self.result.value():
            return
        self.viewer, middle_m = viewer, sum(viewer.span_m) / 2
        self.view.caption = viewer.stored.sidecar.description.label
        self.lens.set_values({"focus_m": middle_m})
        self.brush.set_values({"depth_m": middle_m})
        known = f"The depth of {viewer.known_share:.0%} of the picture is known."
        self.notes.say(in_window_terms("\n\n".join([known, *viewer.result.notes])))
        self._draw()

    def _draw(self) -> None:
        viewer, mode, lens = self.viewer, self.mode.value(), self.lens.values()
        assert viewer
        drawings: dict[str, Callable[[], Integers]] = {
            "depth": viewer.depth_map,
            "confidence": viewer.confidence_map,
            "sharp": viewer.all_in_focus,
            "refocused": lambda: viewer.refocused(**lens),
        }

        def show(picture: Integers) -> None:
            if viewer is self.viewer:
                if mode == "depth":
                    self.bar.set_scale(display.colour_table()[::-1], viewer.span_m, "Depth (m)")
                else:
                    self.bar.set_scale(display.colour_table("viridis"), (0, 1), "Confidence")
                self.view.show_picture(picture, viewer.result.depth_m.shape)
                self.refresh()

        self._read_out(None)
        self.desk.jobs.newest(self.view, drawings[mode], show)

    def _read_out(self, at: QPointF | None) -> None:
        if self.viewer:
            self.readout.say(
                _MODES[self.mode.value()][1]
                if at is None
                else self.viewer.describe_pixel(int(at.y()), int(at.x()))
            )

    def _click(self, at: QPointF) -> None:
        assert self.viewer
        depth_m = float(self.viewer.result.depth_m[int(at.y()), int(at.x())])
        if self.tool.value() == "focus":
            self.lens.set_values({"focus_m": depth_m})
            self.mode.buttons["refocused"].click()
        elif self.tool.value() == "pick":
            self.brush.set_values({"depth_m": depth_m})
            self.tool.set_value("paint")

    def _extend_stroke(self, at: QPointF) -> None:
        if self.tool.value() == "paint":
            self._drawn.append(at)
            self.view.update()

    def _end_stroke(self) -> None:
        drawn, self._drawn = self._drawn, []
        if drawn:
            self._set_strokes([*self.strokes, self._stroke(drawn)])

    def _stroke(self, points: list[QPointF]) -> Stroke:
        assert self.viewer
        (near_m, far_m), (depth_m, radius_px) = self.viewer.result.range_m, self.brush.values().values()
        # The field holds millimetres, so a depth picked at an end of the range can round past it.
        depth_m = next((end_m for end_m in (near_m, far_m) if abs(end_m - depth_m) < 0.001), depth_m)
        return Stroke(tuple((point.y(), point.x()) for point in points), depth_m, radius_px)

    def _set_strokes(self, strokes: list[Stroke]) -> None:
        self.strokes = strokes
        self.view.update()
        self.refresh()

    def _paint_strokes(self, painter: QPainter) -> None:
        assert self.viewer
        for stroke in self.strokes + ([self._stroke(self._drawn)] if self._drawn else []):
            points = [QPointF(x, y) for y, x in stroke.points]
            for colour, width in (
                (QColor("white"), 2.3),
                (QColor(*self.viewer.colour_of(stroke.depth_m)), 2),
            ):
                pen = QPen(
                    colour, width * stroke.radius_px, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin
                )
                painter.setPen(pen)
                painter.drawPolyline([*points, points[-1] + QPointF(0.01, 0)])

    def _estimate_set(self) -> None:
        session, options, region, banks = (
            self.desk.session,
            self.options.values(),
            self._region.region,
            self.banks,
        )
        assert session

        def work(progress: Progress) -> list[StoredDepth]:
            crop = region.of_set(session, "coded", options["set_number"]) if region else None
            return process_depth(session, psf=banks, crop=crop, progress=progress, **options)

        self.desk.tell("")
        if self.viewer is None:
            self.view.show_nothing("The depth map will appear here once it is estimated.")
        self.desk.jobs.start(
            "processing", "Estimating depth", work, lambda _: self.desk.announce(session, "The depth map")
        )

    def _estimate_pictures(self) -> None:
        if pictures := sorted(dialogs.ask_files(self, "One picture for each code")):
            output, banks = new_folder(self.desk.sessions_folder, "depth") / "depth", self.banks
            options: Any = {
                key: self.options[key].value() for key in ("method", "smoothing")
            } | self._curve.values()

            def show(made: list[StoredDepth]) -> None:
                self._pictures = pictures
                self._open(made[0])

            self.desk.jobs.start(
                "processing",
                "Estimating depth",
                lambda progress: process_depth(pictures, output, psf=banks, progress=progress, **options),
                show,
            )

    def _apply(self) -> None:
        assert self.viewer
        stored, strokes, banks, listed = self.viewer.stored, self.strokes, self.banks, self._listed
        sources: Sources = listed if listed and set_number_of(stored) else self._pictures
        self.desk.jobs.start(
            "processing",
            "Correcting depth",
            lambda progress: with_strokes(stored, sources, strokes, banks, progress),
            lambda corrected: self._open(corrected) if listed is self._listed else None,
        )

    def _export(self) -> None:
        assert self.viewer
        lens = self.lens.values() if self.mode.value() == "refocused" else None
        export_depth(self, self.desk, self.viewer.stored, lens)


def describe(stored: StoredDepth) -> str:
    made, number = parameters_of(stored), set_number_of(stored)
    words = [
        made.get("method"),
        not made.get("smoothing", True) and "not smoothed",
        made.get("crop") and "region",
        made.get("strokes") and counted(len(made["strokes"]), "stroke"),
    ]
    source = f"Set {number}" if number else stored.sidecar.description.name
    return f"{source}: {', '.join(word for word in words if word)}"
