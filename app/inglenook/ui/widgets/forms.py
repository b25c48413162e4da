"""A form for a typed record: a field's type chooses its control and checks what is typed."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_type_hints

import msgspec
from msgspec import Struct, inspect
from PySide6.QtCore import QEvent, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QGridLayout,
    QLineEdit,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from inglenook.ui.widgets.controls import Label


class FormRow(Struct, frozen=True):
    path: str
    """The field's name, with dots through nested records."""
    title: str
    hint: str = ""
    choices: Mapping[Any, str] | None = None
    """The values to choose from, each with the label that the user sees."""
    blank: str = ""
    """The placeholder, which says what an empty field means."""


def value_at(record: Any, path: str) -> Any:
    for name in path.split("."):
        record = getattr(record, name)
    return record


def with_value(record: Any, path: str, value: Any) -> Any:
    name, _, rest = path.partition(".")
    inner = with_value(getattr(record, name), rest, value) if rest else value
    return msgspec.structs.replace(record, **{name: inner})


def type_at(kind: Any, path: str) -> Any:
    for name in path.split("."):
        kind = get_type_hints(kind, include_extras=True)[name]
    return kind


class DropDown(QComboBox):
    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Ignore the wheel, so that scrolling the page past this control changes no setting."""
        event.ignore()


class FormField(QWidget):
    """One row: its title, its control, and under them a hint or what is wrong."""

    edited = Signal(str, object)

    def __init__(self, row: FormRow, kind: Any, control_width: int) -> None:
        super().__init__()
        self._row, self._kind, self._control_width = row, kind, control_width
        info = inspect.type_info(kind)
        self._info = info.types[0] if isinstance(info, inspect.UnionType) else info
        self.control: QWidget
        self._read: Callable[[], Any]
        self.show_value: Callable[[Any], None]
        if row.choices:
            self._choice(row.choices)
        elif isinstance(self._info, inspect.BoolType):
            self._tick()
        elif isinstance(self._info, inspect.IntType | inspect.FloatType):
            self._number()
        else:
            self._lines(listed=not isinstance(self._info, inspect.StrType))
        self.control.setAccessibleName(row.title)
        self.control.setAccessibleDescription(row.hint)
        self.set_blank(row.blank)
        self.problem = Label(kind="error", wrap=True)
        self.note = Label(kind="small", wrap=True)
        self._arrange()
        self._fit_text_size()

    def set_blank(self, text: str) -> None:
        if isinstance(self.control, QLineEdit | QPlainTextEdit):
            self.control.setPlaceholderText(text)

    def set_note(self, text: str) -> None:
        """Show a line under the title, such as where the value comes from."""
        self.note.setText(text)
        self.note.setVisible(bool(text))
        self.control.setAccessibleDescription(f"{self._row.hint} {text}".strip())

    def set_choices(self, choices: Mapping[Any, str], chosen: Any) -> None:
        """Replace the choices. It does not count as an edit."""
        box = self.control
        assert isinstance(box, QComboBox)
        with QSignalBlocker(self):
            if [box.itemData(index) for index in range(box.count())] != list(choices):
                with QSignalBlocker(box):
                    box.clear()
                    for value, title in choices.items():
                        box.addItem(title, value)
            self.show_value(chosen)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self._fit_text_size()

    def _fit_text_size(self) -> None:
        if isinstance(self.control, QLineEdit | QComboBox):
            self.control.setFixedWidth(self._control_width * self.fontMetrics().height())

    def _arrange(self) -> None:
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(16)
        grid.setVerticalSpacing(4)
        grid.setColumnStretch(0, 1)
        words = QVBoxLayout()
        words.setSpacing(0)
        words.addWidget(Label(self._row.title, wrap=True))
        if self._row.hint:
            words.addWidget(Label(self._row.hint, "small", wrap=True))
        words.addWidget(self.note)
        self.note.hide()
        grid.addLayout(words, 0, 0)
        if isinstance(self.control, QPlainTextEdit):
            grid.addWidget(self.control, 1, 0, 1, 2)
        else:
            grid.addWidget(self.control, 0, 1, Qt.AlignmentFlag.AlignRight)
        grid.addWidget(self.problem, 2, 0, 1, 2)
        self.problem.hide()

    def _choice(self, choices: Mapping[Any, str]) -> None:
        box = self.control = DropDown()
        for value, title in choices.items():
            box.addItem(title, value)

        def show(value: Any) -> None:
            if box.findData(value) < 0:
                box.addItem(str(value), value)
            box.setCurrentIndex(box.findData(value))

        self._read, self.show_value = box.currentData, show
        box.currentIndexChanged.connect(self._check)

    def _tick(self) -> None:
        box = self.control = QCheckBox()
        box.setObjectName("tick")
        self._read, self.show_value = box.isChecked, box.setChecked
        box.toggled.connect(self._check)

    def _number(self) -> None:
        line = self.control = QLineEdit(alignment=Qt.AlignmentFlag.AlignRight)
        self._read = lambda: self._parse(line.text().strip())
        self.show_value = lambda value: line.setText("" if value is None else f"{value:.12g}")
        line.textChanged.connect(self._check)

    def _parse(self, text: str) -> float | None:
        if not text:
            return None
        return (
            int(text) if isinstance(self._info, inspect.IntType) else float(text.replace(",", "."))
        )

    def _lines(self, listed: bool) -> None:
        box = self.control = QPlainTextEdit(tabChangesFocus=True)
        box.setFixedHeight((2 if listed else 6) * box.fontMetrics().lineSpacing() + 24)
        if listed:
            self._read = lambda: [
                line.replace("\\n", "\n") for line in box.toPlainText().split("\n") if line
            ]
            self.show_value = lambda value: box.setPlainText(
                "\n".join(line.replace("\n", "\\n") for line in value)
            )
        else:
            self._read, self.show_value = box.toPlainText, box.setPlainText
        box.textChanged.connect(self._check)

    def _check(self) -> None:
        try:
            value = msgspec.convert(self._read(), self._kind)
        except ValueError:
            self.problem.setText(self._rule())
            self.problem.show()
        else:
            self.problem.hide()
            self.edited.emit(self._row.path, value)

    def _rule(self) -> str:
        whole = isinstance(self._info, inspect.IntType)
        words = {
            "ge": self.tr("at least {}"),
            "gt": self.tr("above {}"),
            "le": self.tr("at most {}"),
            "lt": self.tr("below {}"),
        }
        bounds = [
            phrase.format(f"{bound:,}")
            for name, phrase in words.items()
            if (bound := getattr(self._info, name, None)) is not None
        ]
        rule = self.tr("Enter a whole number: {}.") if whole else self.tr("Enter a number: {}.")
        return rule.format(", ".join(bounds))


class Form(QWidget):
    """`rows` are fields, and plain strings for the headings between them.

    `control_width` is in heights of a line, so that it follows the text size.
    """

    changed = Signal(object)

    def __init__(self, record: Struct, rows: Sequence[FormRow | str], control_width: int) -> None:
        super().__init__()
        self._record = record
        self.fields: dict[str, FormField] = {}
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(12)
        for row in rows:
            if isinstance(row, str):
                column.addSpacing(12)
                column.addWidget(Label(row, "heading"))
            else:
                field = FormField(row, type_at(type(record), row.path), control_width)
                field.show_value(value_at(record, row.path))
                field.edited.connect(self._edit)
                column.addWidget(field)
                self.fields[row.path] = field

    def show_record(self, record: Struct) -> None:
        """Show a record. A field that has its value already keeps its text and cursor."""
        before, self._record = self._record, record
        for path, field in self.fields.items():
            if (value := value_at(record, path)) != value_at(before, path):
                with QSignalBlocker(field):
                    field.show_value(value)

    def _edit(self, path: str, value: Any) -> None:
        if value != value_at(self._record, path):
            self._record = with_value(self._record, path, value)
            self.changed.emit(self._record)
