"""Running a plan, and watching its shots arrive."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QPushButton

from gui.desk import Desk
from gui.jobs import Job
from gui.pages.page import Page, tabs
from gui.pages.plan_editor import PlanEditor
from gui.widgets import dialogs
from gui.widgets.controls import Label, Line, button, column, framed, plain_tip, row, side_panel
from gui.widgets.field_view import FieldView
from gui.widgets.fields import Choice, Form, PathField
from gui.widgets.filmstrip import Filmstrip
from gui.wording import counted, duration, explain, in_window_terms
from rig import display
from rig.acquire.bench import Bench
from rig.acquire.forecast import Forecast, forecast
from rig.acquire.plan import Plan
from rig.acquire.report import REPORT_FILE, remarks, tally
from rig.acquire.runner import is_complete, resume, run
from rig.acquire.shooter import ShotTaken
from rig.arrays import Integers
from rig.errors import RigError
from rig.files.export import Export
from rig.processing.looks import quick_look
from rig.processing.recent import new_folder
from rig.processing.viewing import FieldViewer, read_thumbnail
from rig.progress import Progress
from rig.settings import Settings
from rig.store.session import MANIFEST_FILE, Session
from rig.store.sets import ShotSet

_FRAME_SIDE = 1400
_PLANS = "Plans (*.toml)"


class CapturePage(Page):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.job: Job | None = None
        self._looking: Job | None = None
        self._sound_plan, self._unfinished = False, False
        self._set: ShotSet | None = None
        self.editor = PlanEditor(desk)
        self.where = Form(
            folder=(
                "Save in",
                PathField(lambda: dialogs.ask_folder(self, "Where to keep sessions", desk.sessions_folder)),
                "Each run makes a new, dated folder here.",
            )
        )
        self.where.set_values({"folder": desk.sessions_folder})
        self.forecast = Label(wrap=True)
        self.run_button = button("Run", self._run, "Run the plan into a new session (F5).", primary=True)
        self.pause_button = button(
            "Pause",
            lambda: desk.jobs.toggle_pause(self.job) if self.job else None,
            "Wait after the present shot, or go on.",
        )
        self.resume_button = button(
            "Resume",
            self._resume,
            "Finish this session from its first missing shot. It needs the rig.",
            primary=True,
        )
        self._restart_button = button(
            "Restart set",
            lambda: self._resume(restart=True),
            "Take the interrupted set again. Its frames are kept.",
        )
        self.retake_button = button(
            "Retake", self._retake, "Take the selected shots again. The old frames are kept."
        )
        self._report_button = button("Report", self._open_report, "Open the run's report in the browser.")
        self.process_button = button("Process →", self._process, "Make this set's views or depth.")
        self.title, self.summary, self.sets = Line(role="title"), Label(wrap=True), Choice(hint="No set yet")
        self.sets.setMinimumWidth(170)
        self.view, self.filmstrip = FieldView(desk.jobs), Filmstrip()
        self._lay_out()
        self.editor.changed.connect(self._foresee)
        self.where.changed.connect(
            lambda: desk.preferences.setValue("sessions_folder", str(self.where["folder"].value() or ""))
        )
        self.sets.changed.connect(self._show_set)
        self.filmstrip.itemSelectionChanged.connect(self.refresh)
        self.filmstrip.itemClicked.connect(self._show_frame)
        desk.session_changed.connect(self._show_session)
        desk.station.changed.connect(self._foresee)
        self._show_session()
        self._foresee()

    def main_button(self) -> QPushButton:
        return self.run_button

    def take(self, path: Path) -> None:
        self.editor.set_plan(Plan.load(path))

    def open_plan(self) -> None:
        if path := dialogs.ask_file(self, "Open a plan", _PLANS):
            with self.desk.refusals():
                self.take(path)

    def save_plan(self) -> None:
        with self.desk.refusals():
            plan = self.editor.plan()
            if path := dialogs.ask_new_file(self, "Save the plan", "plan.toml", _PLANS):
                plan.save(path)
                self.desk.tell(f"Saved {path}. The command `rig run` carries it out with no window.")

    def refresh(self) -> None:
        free, running, session = self.desk.station.free, self.job is not None, self.desk.session
        record = self._set.record if self._set and not running else None
        self.run_button.setEnabled(free and self._sound_plan)
        self.pause_button.setEnabled(running)
        self.pause_button.setText("Go on" if self.job and self.job.paused_s else "Pause")
        for control in (self.editor, self.editor.about, self.where, self.sets):
            control.setEnabled(not running)
        for resuming in (self.resume_button, self._restart_button):
            resuming.setVisible(self._unfinished and not running)
            resuming.setEnabled(free)
        self.retake_button.setEnabled(
            bool(free and record and record.slots and self.filmstrip.selectedIndexes())
        )
        self._report_button.setEnabled(
            bool(session and not running and (session.folder / REPORT_FILE).is_file())
        )
        self.process_button.setEnabled(
            bool(record and record.finished and record.kind in ("light-field", "coded"))
        )

    def showEvent(self, event: QShowEvent) -> None:
        self.editor.about.set_values({"lamp": self.desk.lamp})

    def _lay_out(self) -> None:
        top = row(
            self.title, self.resume_button, self._restart_button, self._report_button, self.process_button
        )
        top.setStretch(0, 1)
        verdicts = row(self.sets, self.summary, self.retake_button, spacing=10)
        verdicts.setStretch(1, 1)
        self.filmstrip.setFixedHeight(216)
        stage = column(
            top,
            self.view,
            verdicts,
            self.filmstrip,
            spacing=8,
        )
        files = row(
            button("Open plan…", self.open_plan, "A TOML plan (Ctrl+Shift+O)."),
            button("Save plan…", self.save_plan, "As TOML, for `rig run` (Ctrl+S)."),
        )
        launch = framed(column(self.forecast, row(self.run_button, self.pause_button), margin=12), "footer")
        panels = tabs(Plan=side_panel(self.editor), Files=side_panel(self.editor.about, self.where, files))
        self.arrange(stage, framed(column(panels, launch, spacing=0)))

    def _foresee(self) -> None:
        status = self.desk.station.status
        settings = status.settings if status else Settings()

        def show(expected: Forecast) -> None:
            who = "needs a person" if expected.needs_person else "runs unattended"
            size = f"about {duration(expected.seconds)} and {expected.disk_bytes / 2**20:,.0f} MiB"
            judged(True, f"{counted(expected.shots, 'shot')}, {size}; {who}.")

        def judged(sound: bool, words: str) -> None:
            self._sound_plan = sound
            self.forecast.say(words, "" if sound else "bad")
            self.refresh()

        try:
            plan = self.editor.plan()
        except RigError as refusal:
            # Through the same queue, or an earlier plan's forecast could arrive after this.
            self.desk.jobs.newest(self.forecast, partial(explain, refusal), partial(judged, False))
        else:
            self.desk.jobs.newest(
                self.forecast,
                lambda: forecast(plan, settings),
                show,
                lambda error: judged(False, explain(error)),
            )

    def _run(self) -> None:
        with self.desk.refusals():
            plan = self.editor.plan()
            folder = new_folder(self.desk.sessions_folder, plan.name or plan.steps[-1].kind)
            self.title.say(plan.name or folder.name)
            self.filmstrip.show_set(None)
            self._start(folder, lambda bench, progress: run(bench, plan, folder, progress=progress))

    def _resume(self, restart: bool = False) -> None:
        assert self.desk.session
        folder = self.desk.session.folder
        self._start(folder, lambda bench, progress: resume(bench, folder, restart=restart, progress=progress))

    def _retake(self) -> None:
        assert self.desk.session and self._set
        folder, number, shots = self.desk.session.folder, self._set.number, self.filmstrip.selected_numbers()

        def retake(bench: Bench, progress: Progress) -> Session:
            session = Session.open(folder)
            if session.manifest.simulated != bool(bench.simulator):
                raise RigError(f"{folder} cannot mix simulated frames with real ones.")
            with session.writing():
                session.shot_set(number).reopen(shots)
            return resume(bench, folder, progress=progress)

        self._start(folder, retake)

    def _start(self, folder: Path, work: Callable[[Bench, Progress], Session]) -> None:
        def ended() -> None:
            self.job = None
            if (folder / MANIFEST_FILE).exists():
                with self.desk.refusals():
                    self.desk.open_session(folder)
                    self._look()
            else:
                self._show_session()

        self.desk.tell("")
        self.summary.say("")
        self.sets.offer({})
        self.view.show_nothing("Metering and taking the first shot…")
        self.job = self.desk.station.run("Capturing", work, preview=self._shot_arrived, ended=ended)
        self.refresh()

    def _shot_arrived(self, taken: object) -> None:
        if isinstance(taken, ShotTaken):
            record, number = taken.shot_set.record, taken.shot_set.number
            self.sets.offer({number: f"Set {number}: {record.kind}"})
            self.filmstrip.show_set(taken.shot_set, record)
            self.filmstrip.scrollToBottom()
            self.summary.say(
                f"{counted(len(record.shots), 'shot')} so far. The final verdicts come when the set ends."
            )
            self.view.caption = "The latest frame"
            self.view.show_still(read_thumbnail(taken.shot_set.thumbnail_path(taken.shot)))

    def _show_session(self) -> None:
        session = self.desk.session
        if self.job:
            return
        self.title.say(
            session.title + " (simulated)" * session.manifest.simulated if session else "New capture"
        )
        self.view.show_nothing(
            "Click a shot below to see its frame."
            if session
            else 'Set up the plan on the right, then press "Run".'
        )
        self._set, self._unfinished = None, False
        if session:
            self.desk.jobs.newest(self.summary, lambda: _review(session), partial(self._show_review, session))
        else:
            self.filmstrip.show_set(None)

    def _show_review(self, session: Session, review: tuple[dict[int, str], str, str, bool]) -> None:
        if self.job is None and session is self.desk.session:
            sets, words, tone, self._unfinished = review
            self.sets.offer(sets)
            self.sets.set_value(max(sets, default=None))
            self.summary.say(words if len(words) < 260 else f"{words[:240]}… See the report.", tone)
            self.summary.setToolTip(plain_tip(words))
            self._show_set()

    def _show_set(self) -> None:
        session, number = self.desk.session, self.sets.value()
        with self.desk.refusals():
            self._set = session.shot_set(number) if session and number else None
            self.filmstrip.show_set(self._set)
            lit = [shot for shot in self._set.record.shots if shot.mask is not None] if self._set else []
            if self._set and lit and self.view.picture is None:
                self.view.caption = "Click a shot below to see it in full"
                self.view.show_still(read_thumbnail(self._set.thumbnail_path(lit[0])))
        self.refresh()

    def _look(self) -> None:
        """Show the last set's views at once, on a crop: first as separated, and then cleaned."""
        session, region = self.desk.session, self.desk.region
        assert session
        number = session.manifest.set_count
        record = session.shot_set(number).record if number else None

        def prepare(found: object) -> None:
            if isinstance(found, Export):
                self.desk.jobs.newest((self, "look"), lambda: FieldViewer(found), show)

        def show(viewer: FieldViewer) -> None:
            if self.job is None and self.desk.session and self.desk.session.folder == session.folder:
                focusing = ", click to focus" * (viewer.field.disparity is not None)
                self.view.caption = f"Quick look, not deblurred: drag to move{focusing}"
                self.view.show_field(viewer)

        if record and record.finished and record.kind == "light-field":
            look = partial(quick_look, session, number, region)
            self._looking = self.desk.jobs.start("processing", "Quick look", look, prepare, preview=prepare)

    def _show_frame(self) -> None:
        shot_set, index = self._set, self.filmstrip.currentRow()
        if shot_set and self.job is None:
            shot = shot_set.record.shots[index]

            def show(picture: Integers) -> None:
                self.view.caption = f"Shot {index + 1}. {shot.verdict.detail if shot.verdict else ''}".strip()
                self.view.show_still(picture)

            self.desk.jobs.newest(
                self.filmstrip,
                lambda: display.show_picture(shot_set.read(shot), _FRAME_SIDE, mark_clipped=True),
                show,
            )

    def _process(self) -> None:
        assert self._set
        if self._looking:
            self.desk.jobs.cancel(self._looking)
        self.desk.go("depth" if self._set.record.kind == "coded" else "light_field", self._set)

    def _open_report(self) -> None:
        assert self.desk.session
        dialogs.open_outside(self.desk.session.folder / REPORT_FILE)


def _review(session: Session) -> tuple[dict[int, str], str, str, bool]:
    """Return a session's sets by name, how it went and in what tone, and whether it is unfinished."""
    counts, unfinished = tally(session), not is_complete(session)
    shots = ", ".join(f"{count} {status}" for status, count in counts.items()) or "No shots"
    stopped = [f"Unfinished. {session.manifest.reason}"] * unfinished
    found = [*stopped, *remarks(session)]
    sets = {one.number: f"Set {one.number}: {one.record.kind}" for one in session.sets}
    tone = "bad" if unfinished or counts["suspect"] else "warn" if found else "good"
    return sets, in_window_terms(" ".join([f"{shots}.", *found])), tone, unfinished
