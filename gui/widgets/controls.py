"""Labels, buttons and layouts. Text is always plain, so a name with markup in it stays a name."""

import html
from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QBoxLayout,
    QButtonGroup,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

STRETCH = None
Part = QWidget | QLayout | None


def plain_tip(text: str) -> str:
    """Qt guesses whether a tooltip is rich text, so give it rich text that shows `text` as it is."""
    return f"<qt>{html.escape(text).replace(chr(10), '<br>')}</qt>" if text else ""


class Label(QLabel):
    """`role` picks a style from the style sheet."""

    def __init__(self, text: str = "", role: str = "", *, wrap: bool = False) -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap, indent=0)
        self.setProperty("role", role)
        if wrap:
            # A long path must not widen its panel.
            self.setMinimumWidth(40)
            self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def say(self, text: str, tone: str = "") -> None:
        self.setText(text)
        set_tone(self, tone)


class Line(Label):
    """One line that is cut short to fit, with the whole text in its tooltip."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(text, role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def say(self, text: str, tone: str = "") -> None:
        super().say(" ".join(text.split()), tone)
        self.setToolTip(plain_tip(text))

    def minimumSizeHint(self) -> QSize:
        return QSize(20, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        fitting = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), fitting)


class Figure(QWidget):
    """A large value above its caption."""

    def __init__(self, caption: str, tip: str) -> None:
        super().__init__(toolTip=plain_tip(tip))
        self.value = Label("–", "figure")
        self.setLayout(column(self.value, Label(caption, "muted"), spacing=0))


class Segments(QWidget):
    """A row of buttons of which one is down. `choices` maps each value to its text and tooltip."""

    changed = Signal()

    def __init__(self, choices: Mapping[Any, tuple[str, str]]) -> None:
        super().__init__()
        self.buttons = {value: button(text, self.changed.emit, tip) for value, (text, tip) in choices.items()}
        group = QButtonGroup(self)
        for each in self.buttons.values():
            each.setCheckable(True)
            group.addButton(each)
        self.set_value(next(iter(choices)))
        self.setLayout(row(*self.buttons.values(), spacing=3))

    def value(self) -> Any:
        return next(value for value, each in self.buttons.items() if each.isChecked())

    def set_value(self, value: Any) -> None:
        self.buttons[value].setChecked(True)


def set_tone(widget: QWidget, tone: str) -> None:
    if (widget.property("tone") or "") != tone:
        widget.setProperty("tone", tone)
        widget.style().polish(widget)


def commit_typing() -> bool:
    """Have the field being typed in take its value before an action reads it, and say whether it could."""
    field = QApplication.focusWidget()
    if not isinstance(field, QAbstractSpinBox | QLineEdit):
        return True
    readable = field.hasAcceptableInput()
    field.clearFocus()
    return readable


def heading(text: str) -> Label:
    return Label(text.upper(), "heading")


def note(text: str = "") -> Label:
    return Label(text, "muted", wrap=True)


def button(text: str, pressed: Callable[[], object], tip: str, *, primary: bool = False) -> QPushButton:
    made = QPushButton(text, autoDefault=False)
    made.setToolTip(plain_tip(tip))
    made.setProperty("primary", primary)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: commit_typing() and pressed())
    return made


def row(*parts: Part, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    return _filled(QHBoxLayout(), parts, spacing, margin)


def column(*parts: Part, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, spacing, margin)


def framed(layout: QLayout, name: str = "") -> QFrame:
    """Make a widget of a layout; `name` picks a style, such as "card"."""
    frame = QFrame()
    frame.setObjectName(name)
    frame.setLayout(layout)
    return frame


def side_panel(*parts: Part) -> QScrollArea:
    """Stack controls in a panel that scrolls when the window is short."""
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(framed(column(*parts, STRETCH, margin=12), "side"))
    return area


def _filled(layout: QBoxLayout, parts: tuple[Part, ...], spacing: int, margin: int) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for part in parts:
        if part is STRETCH:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout
