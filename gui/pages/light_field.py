"""Making a light field, looking at it and comparing it. A single picture is a light field of one view."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QPushButton

from gui.desk import Desk
from gui.pages.exporting import ExportDialog
from gui.pages.page import Page, tabs
from gui.pages.processing_form import CURVE_TIP, CURVES, ProcessingForm
from gui.widgets import dialogs
from gui.widgets.controls import STRETCH, button, column, heading, note, row, side_panel
from gui.widgets.field_stage import FieldStage
from gui.widgets.field_view import ViewpointPad
from gui.widgets.fields import Choice, Form, Slider, Tick
from gui.widgets.pictures import Thumbnail, as_image
from gui.wording import explain, in_window_terms
from rig import display
from rig.arrays import Floats
from rig.errors import RigError
from rig.processing.lightfield import process
from rig.processing.looks import before_deblurring, deblurred_picture
from rig.processing.opening import open_light_field
from rig.processing.rendering import PictureMaker
from rig.processing.results import Result, list_results
from rig.processing.sets import inputs_digest
from rig.processing.viewing import FieldViewer
from rig.progress import Progress
from rig.store.session import Session
from rig.store.sets import ShotSet

_NO_SESSION = "Capture a light field, open one on the Sessions page, or drop a picture here to deblur it."
_BEFORE = "before"


class LightFieldPage(Page):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._results: dict[Path, Result] = {}
        self._listed: Session | None = None
        self._source: Any = None
        """What is shown: a result, a folder of views, or a picture's path."""
        self._reading: dict[str, Any] = {}
        self._original: FieldViewer | None = None
        self._opening = Progress()
        self.stage = FieldStage(desk.jobs)
        self.view = self.stage.view
        self.result, self.other = Choice(hint="No stored result"), Choice()
        self.result.setAccessibleName("Result")
        self.lens = Form(
            focus_px=(
                "Focus",
                Slider(-1, 1),
                "The disparity in focus, in pixels: far on the left, near on the right.",
            ),
            aperture=("Aperture", Slider(0, 1), "From a pinhole, with all in focus, to every view."),
        )
        self.comparing = Form(
            other=("Compare with", self.other, "Split the picture with another result. Drag the line.")
        )
        self.marks = Tick(
            "Mark guessed pixels", True, "Magenta, where clipping or a blocked cell left a view to guesswork."
        )
        self.kernel, self._pose_words, self.notes = Thumbnail(124, 124, "No kernel"), note(), note()
        self.options, self._single = ProcessingForm(desk), Form(curve=("Curve", Choice(CURVES), CURVE_TIP))
        self.process_button = button(
            "Process", self._process, "Recover the views with the choices under Options (F5).", primary=True
        )
        self.export_button = button(
            "Export…", self._export, "Views, disparity, animations and point clouds (Ctrl+E)."
        )
        self._save_button = button(
            "Save picture…", self._save_picture, "What is shown, as PNG or as linear TIFF."
        )
        self._stack_button = button(
            "Save focal stack…", self._save_stack, "A sweep from far to near, as TIFF or GIF."
        )
        self._lay_out()
        self.result.changed.connect(lambda: self._open(self._results[self.result.value()]))
        self.other.changed.connect(self._compare)
        self.lens.edited.connect(
            lambda key: self.view.set_pose(replace(self.view.pose, **{key: self.lens[key].value()}))
        )
        self.marks.changed.connect(self._set_marks)
        self.view.posed.connect(self._show_pose)
        desk.session_changed.connect(self._list_if_shown)

    def main_button(self) -> QPushButton:
        return self.process_button

    def take(
        self, subject: Path | ShotSet | Result | tuple[Path, dict[str, Any]] | Literal["options"]
    ) -> None:
        """Deblur a picture, process a set, or show a result or a folder of views with how to read it."""
        self._list_if_shown()
        if isinstance(subject, ShotSet):
            self.options.fields["set_number"].set_value(subject.number)
            self._process()
        elif isinstance(subject, Path):
            self._deblur(subject)
        elif isinstance(subject, Result):
            self._open(subject)
        elif isinstance(subject, tuple):
            self._open(*subject)
        else:
            self.tabs.setCurrentIndex(1)

    def ask_for_picture(self) -> None:
        if path := dialogs.ask_file(self, "Deblur a picture"):
            self._deblur(path)

    def refresh(self) -> None:
        viewer, idle = self.view.viewer, not self.desk.jobs.busy("processing")
        several = bool(viewer and max(viewer.field.grid) > 1)
        self.process_button.setEnabled(idle and self.options.fields["set_number"].count() > 0)
        self.result.setEnabled(bool(self._results))
        for control in (self.export_button, self._stack_button, self.lens):
            control.setEnabled(several)
        for other in (self._save_button, self.comparing):
            other.setEnabled(viewer is not None)
        self.marks.setVisible(bool(viewer and viewer.invalid_share))

    def showEvent(self, event: QShowEvent) -> None:
        self._list_if_shown()

    def _lay_out(self) -> None:
        tools = row(self.stage.mode, self.result, self.process_button, self.export_button, spacing=10)
        tools.setStretch(1, 1)
        pads = row(
            column(heading("Viewpoint"), ViewpointPad(self.view)),
            column(heading("Blur kernel"), self.kernel),
            STRETCH,
            spacing=16,
        )
        look = side_panel(
            pads,
            self.lens,
            self._pose_words,
            self.comparing,
            self.marks,
            row(self._save_button, self._stack_button),
            self.notes,
        )
        single = button(
            "Deblur a picture…", self.ask_for_picture, "With the method and kernel size above (Ctrl+D)."
        )
        self.tabs = tabs(
            Look=look, Options=side_panel(self.options, heading("One picture"), self._single, single)
        )
        self.arrange(column(tools, self.stage, spacing=8), self.tabs)

    def _list_if_shown(self) -> None:
        """A hidden page opens nothing, since that can be a lot to read."""
        session = self.desk.session
        if not self.isVisible() or (session is self._listed and self.view.empty):
            return
        self._listed = session
        self._results, sets = {}, {}
        with self.desk.refusals():
            sets = (
                {one.number: one for one in session.sets if one.record.kind == "light-field"}
                if session
                else {}
            )
            self._results = (
                {result.folder: result for result in list_results(session.folder)} if session else {}
            )
        self.options.offer(list(sets))
        self.result.offer({folder: _name(result, sets) for folder, result in self._results.items()})
        self._source = None
        self.kernel.show_image(None)
        self.notes.say("")
        self._pose_words.say("")
        if self._results:
            self._open(next(iter(self._results.values())))
        else:
            self.stage.show_nothing(
                'This session has no views yet. Press "Process".' if sets else _NO_SESSION
            )
        self.refresh()

    def _open(self, source: Result | Path, reading: dict[str, Any] | None = None) -> None:
        self._source, self._reading = source, reading or {}
        self.stage.show_nothing("Opening…")
        self.refresh()

        def show(viewer: FieldViewer) -> None:
            if source is self._source:
                self._show(viewer)

        def failed(error: Exception) -> None:
            if source is self._source:
                self.stage.show_nothing(explain(error))

        def load(progress: Progress) -> FieldViewer:
            opened = open_light_field(source, progress=progress.part(0, 0.5), **reading or {})
            return FieldViewer(opened, progress=progress.part(0.5, 1))

        def ended() -> None:
            if source is self._source and self.view.viewer is None and self.view.empty == "Opening…":
                self.stage.show_nothing("Opening was cancelled.")

        self._opening.cancel()
        self._opening = self.desk.jobs.start(
            "drawing", "Opening", load, show, failed=failed, ended=ended
        ).progress

    def _show(self, viewer: FieldViewer, original: FieldViewer | None = None) -> None:
        source, field, self._original = self._source, viewer.field, original
        far_px, near_px = viewer.focus_range_px
        margin_px = 0.15 * (near_px - far_px) + 0.1
        self.lens["focus_px"].span = far_px - margin_px, near_px + margin_px
        self.stage.show_field(viewer)
        self._show_kernel(field.kernel)
        others: dict[Any, str] = {None: "Nothing"}
        if original or (isinstance(source, Result) and source.record.parameters.deblur):
            others[_BEFORE] = "Before deblurring"
        if isinstance(source, Result):
            self.result.set_value(source.folder)
            alike = (one for one in self._results.values() if one.record.region == source.record.region)
            others |= {one.folder: _name(one) for one in alike if one.folder != source.folder}
        else:
            self.result.choose_none()
        self.other.offer(others)
        self.other.set_value(_BEFORE if original else None)
        if original:
            self._compare()
        views = "{} × {} views".format(*field.grid) if max(field.grid) > 1 else "one picture"
        size = f"{viewer.opened.description.name}: {views} of {field.shape[1]} × {field.shape[0]} px."
        self.notes.say(in_window_terms("\n\n".join([size, *field.notes])))
        self.refresh()

    def _show_kernel(self, kernel: Floats | None) -> None:
        self.kernel.show_image(None if kernel is None else as_image(display.show_kernel(kernel, 1)))

    def _show_pose(self) -> None:
        pose, viewer = self.view.pose, self.view.viewer
        assert viewer
        self.lens.set_values(vars(pose))
        focus = (
            f"Focus at {viewer.describe(pose.focus_px)}." if pose.aperture else "A pinhole: all is in focus."
        )
        self._pose_words.setText(f"Row {pose.row + 1:.1f}, column {pose.col + 1:.1f}.\n{focus}")

    def _set_marks(self) -> None:
        self.view.marks = self.marks.value()
        self.view.set_pose(self.view.pose)

    def _compare(self) -> None:
        viewer, source, session, choice = (
            self.view.viewer,
            self._source,
            self.desk.session,
            self.other.value(),
        )
        names = ("Before", "After") if choice == _BEFORE else (self.other.currentText(), "This result")

        def load(progress: Progress) -> FieldViewer:
            assert viewer and session
            other = (
                before_deblurring(session, source, progress) if choice == _BEFORE else self._results[choice]
            )
            opened = open_light_field(other)
            if opened.field.views.shape != viewer.field.views.shape:
                raise RigError("Those two results have different grids, so they cannot share a viewpoint.")
            return FieldViewer(opened, viewer.tone, progress)

        def show(other: FieldViewer | None) -> None:
            if viewer is self.view.viewer and choice == self.other.value():
                self.stage.mode.buttons["view"].click()
                self.view.compare(other, names)

        if choice is None or self._original:
            show(self._original if choice else None)
        else:
            self.desk.jobs.start("processing", "Preparing the comparison", load, show)

    def _start(self, title: str, work: Callable[[Progress], Any], done: Callable[[Any], object]) -> None:
        def ended() -> None:
            self._show_kernel(self.view.viewer.field.kernel if self.view.viewer else None)

        self.desk.tell("")
        if self.view.viewer is None:
            self.stage.show_nothing("The picture will appear here once it is processed.")
        self.tabs.setCurrentIndex(0)  # where the kernel converges
        self.desk.jobs.start("processing", title, work, done, preview=self._show_kernel, ended=ended)

    def _process(self) -> None:
        session, region = self.desk.session, self.options.region
        assert session

        def work(progress: Progress) -> list[Result]:
            crop = region.of_set(session, "light-field", options["set_number"]) if region else None
            return process(session, crop=crop, progress=progress, **options)

        with self.desk.refusals():
            options = self.options.values()
            self._start("Processing", work, lambda _: self.desk.announce(session, "The views"))

    def _deblur(self, path: Path) -> None:
        method, kernel_size = (self.options.fields[key].value() for key in ("method", "kernel_size"))

        curve = self._single["curve"].value()

        def work(progress: Progress) -> tuple[FieldViewer, FieldViewer]:
            after, before = deblurred_picture(path, method, curve, kernel_size, progress)
            original = FieldViewer(before)
            return FieldViewer(after, original.tone), original

        def show(viewers: tuple[FieldViewer, FieldViewer]) -> None:
            self._source = path
            self._show(*viewers)

        self._start("Deblurring", work, show)

    def _export(self) -> None:
        ExportDialog(self, self.desk, self._source, self._reading).open()

    def _save_picture(self) -> None:
        pose = self.view.pose
        self._save(
            "picture.png",
            "Picture (*.png);;Linear (*.tif)",
            lambda maker, path, _: maker.save_refocused(
                path, pose.focus_px, pose.aperture, (pose.row, pose.col)
            ),
        )

    def _save_stack(self) -> None:
        aperture = self.view.pose.aperture or 1.0
        self._save(
            "stack.gif",
            "Animation (*.gif);;Linear stack (*.tif)",
            lambda maker, path, progress: maker.save_stack(path, 16, aperture, progress),
        )

    def _save(
        self, suggestion: str, kinds: str, write: Callable[[PictureMaker, Path, Progress], None]
    ) -> None:
        assert self.view.viewer
        opened = replace(self.view.viewer.opened, mark_invalid=self.marks.value())
        if path := dialogs.ask_new_file(self, "Save", suggestion, kinds):
            self.desk.jobs.start(
                "processing",
                "Saving",
                lambda progress: write(PictureMaker(opened), path, progress),
                lambda _: self.desk.tell(f"Saved {path}."),
            )


def _name(result: Result, sets: dict[int, ShotSet] | None = None) -> str:
    record = result.record
    retaken = sets and record.set_number in sets and record.inputs != inputs_digest(sets[record.set_number])
    return f"Set {record.set_number}: {record.parameters}{' (before a retake)' if retaken else ''}"
