"""Questions that interrupt: files to open or write, and confirmations."""

import re
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget


def ask_folder(parent: QWidget, title: str, start: Path | str = "") -> Path | None:
    return _path(QFileDialog.getExistingDirectory(parent, title, str(start)))


def ask_file(parent: QWidget, title: str, kinds: str = "") -> Path | None:
    return _path(QFileDialog.getOpenFileName(parent, title, "", kinds)[0])


def ask_files(parent: QWidget, title: str, kinds: str = "") -> list[Path]:
    return [Path(name) for name in QFileDialog.getOpenFileNames(parent, title, "", kinds)[0]]


def ask_new_file(
    parent: QWidget, title: str, suggestion: str, kinds: str, *, replaces: bool = True
) -> Path | None:
    """A name with no suffix gets the chosen kind's. Without `replaces`, no offer is made to overwrite."""
    options = QFileDialog.Option(0) if replaces else QFileDialog.Option.DontConfirmOverwrite
    name, kind = QFileDialog.getSaveFileName(parent, title, suggestion, kinds, "", options)
    path = _path(name)
    if path is None or path.suffix:
        return path
    path = path.with_suffix(re.findall(r"\*(\.\w+)", kind or kinds)[0])
    declined = replaces and path.exists() and not confirm(parent, title, f"Replace {path}?")
    return None if declined else path


def confirm(parent: QWidget, title: str, question: str) -> bool:
    answers = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, title, question, answers.Yes | answers.No, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(answers.No)
    return box.exec() == answers.Yes


def open_outside(path: Path) -> None:
    """Hand a file or folder to the desktop's own program for it."""
    QDesktopServices.openUrl(QUrl.fromLocalFile(path))


def _path(name: str) -> Path | None:
    return Path(name) if name else None
