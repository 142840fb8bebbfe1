"""The light and dark themes, and icons in their colours."""

from pathlib import Path
from string import Template
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

Tone = Literal["good", "warn", "bad", "muted"]
_FOLDER = Path(__file__).parent
_DARK_AND_LIGHT = {
    "window": ("#14171c", "#f1f3f6"),
    "panel": ("#1b1f26", "#ffffff"),
    "raised": ("#272d37", "#f4f6f9"),
    "field": ("#12151a", "#ffffff"),
    "stage": ("#0c0e11", "#dfe3e9"),
    "line": ("#323945", "#d0d6df"),
    "text": ("#e4e8ee", "#1b212b"),
    "muted": ("#98a2b1", "#596475"),
    "faint": ("#5c6675", "#a3acb9"),
    "accent": ("#2f74e0", "#2468d4"),
    "link": ("#6aa7ff", "#1c5cc2"),
    "tint": ("#1d304e", "#deeafd"),
    "good": ("#4fc98b", "#147a48"),
    "warn": ("#f2b632", "#946200"),
    "bad": ("#ff7570", "#c2302b"),
    "warn_tint": ("#3a3015", "#fdf2d3"),
    "bad_tint": ("#3f1f21", "#fde4e2"),
}
_ROLES = {
    "Window": "window",
    "Base": "field",
    "AlternateBase": "panel",
    "Button": "raised",
    "WindowText": "text",
    "Text": "text",
    "ButtonText": "text",
    "PlaceholderText": "muted",
    "Highlight": "accent",
    "Link": "link",
}


def colour(name: str) -> QColor:
    """Return one of the present theme's colours."""
    return QColor(_DARK_AND_LIGHT[name][QApplication.palette().window().color().lightness() > 127])


def apply(theme: str) -> None:
    """Switch the application to "dark", "light" or the desktop's choice, "system"."""
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    desktop_is_light = application.styleHints().colorScheme() == Qt.ColorScheme.Light
    light = theme == "light" or (theme == "system" and desktop_is_light)
    colours = {name: both[light] for name, both in _DARK_AND_LIGHT.items()}
    points = application.font().pointSizeF()
    sizes = {"small_pt": 0.85 * points, "figure_pt": 1.45 * points, "title_pt": 1.55 * points}
    sheet = Template((_FOLDER / "style.qss").read_text(encoding="utf-8"))
    styled = sheet.substitute(colours | sizes, icons=(_FOLDER / "icons").as_posix())
    if styled == application.styleSheet():
        return
    palette = QPalette(QColor(colours["raised"]), QColor(colours["window"]))
    for role, name in _ROLES.items():
        palette.setColor(QPalette.ColorRole[role], QColor(colours[name]))
        if name == "text":
            palette.setColor(QPalette.ColorGroup.Disabled, QPalette.ColorRole[role], QColor(colours["faint"]))
    palette.setColor(QPalette.ColorRole.HighlightedText, QColor("white"))
    application.setPalette(palette)
    application.setStyleSheet(styled)


def icon(name: str) -> QIcon:
    """Return a line drawing that takes the accent colour when its button is checked."""
    drawing, made = (_FOLDER / "icons" / f"{name}.svg").read_text(encoding="utf-8"), QIcon()
    for state, ink in ((QIcon.State.Off, "muted"), (QIcon.State.On, "link")):
        for side in (24, 48, 96):
            pixmap = QPixmap(side, side)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                QSvgRenderer(drawing.replace("currentColor", colour(ink).name()).encode()).render(painter)
            made.addPixmap(pixmap, QIcon.Mode.Normal, state)
    return made
