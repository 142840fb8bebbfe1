"""What the pages share: the rig, the workers, the masks being edited and the open session."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from PySide6.QtCore import QObject, QSettings, Signal

from gui.jobs import Jobs
from gui.station import Station
from gui.wording import REFUSALS, explain, in_window_terms
from rig.folders import config_folder, data_folder
from rig.masks.schemes import Scheme

if TYPE_CHECKING:
    from rig.masks.maskset import MaskSet
    from rig.processing.looks import Shares
    from rig.store.session import Session

Purpose = Literal["light-field", "coded"]


class Desk(QObject):
    noticed = Signal(str, str)
    """A message for the operator, and its tone."""
    page_wanted = Signal(str, object)
    """A page's name, and what it should take up, if anything."""
    masks_changed = Signal()
    region_changed = Signal()
    session_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.preferences = QSettings(str(config_folder() / "window.ini"), QSettings.Format.IniFormat)
        self.jobs = Jobs(self)
        self.station = Station(self.jobs, lambda: (self.masks("light-field").grid, self.lamp))
        self.session: Session | None = None
        self.region: Shares | None = None
        self.scheme = Scheme.PAIR
        self._masks: dict[Purpose, MaskSet] = {}
        self.jobs.failed.connect(self.refuse)

    def recall(self, key: str, otherwise: str = "") -> str:
        return str(self.preferences.value(key, otherwise))

    @property
    def lamp(self) -> str:
        return self.recall("lamp")

    @property
    def sessions_folder(self) -> Path:
        return Path(self.recall("sessions_folder") or data_folder() / "sessions")

    def tell(self, message: str, tone: str = "good") -> None:
        self.noticed.emit(in_window_terms(message), tone)

    def refuse(self, error: BaseException) -> None:
        self.noticed.emit(explain(error), "bad")

    @contextmanager
    def refusals(self) -> Iterator[None]:
        """Show a refusal from within the block, in place of raising it."""
        try:
            yield
        except REFUSALS as error:
            self.refuse(error)

    def go(self, page: str, subject: object = None) -> None:
        self.page_wanted.emit(page, subject)

    def masks(self, purpose: Purpose) -> "MaskSet":
        """Return the masks in the editor: at first those left there last time, or the usual ones."""
        if purpose not in self._masks:
            from rig.acquire.plan import Coded, LightFieldSet

            kind = Coded if purpose == "coded" else LightFieldSet
            kept = None
            with suppress(ValueError, *REFUSALS):
                kept = kind.model_validate_json(self.recall(f"masks/{purpose}")).given_masks()
            self._masks[purpose] = kept or kind().mask_set()
        return self._masks[purpose]

    def set_masks(self, purpose: Purpose, masks: "MaskSet") -> None:
        from rig.acquire.plan import Shooting

        regridded, self._masks[purpose] = masks.grid != self.masks(purpose).grid, masks
        self.preferences.setValue(f"masks/{purpose}", Shooting(masks=masks).model_dump_json())
        self.masks_changed.emit()
        if regridded:
            self.station.poll(queued=True)

    def set_region(self, region: "Shares | None") -> None:
        self.region = region
        self.region_changed.emit()

    def open_session(self, folder: Path) -> None:
        """Make a session the one that every page shows, or read it again after it has changed."""
        from rig.processing.recent import remember
        from rig.store.session import Session

        self.session = Session.open(folder.resolve())
        remember(folder)
        self.session_changed.emit()

    def announce(self, session: "Session", result: str) -> None:
        """Show a session's new result if the session is still open, and otherwise say where it is."""
        if self.session and self.session.folder == session.folder:
            with self.refusals():
                self.open_session(session.folder)
        else:
            self.tell(f"{result} of {session.title} can now be opened on the Sessions page.")
