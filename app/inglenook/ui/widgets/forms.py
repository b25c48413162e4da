"""A form for a typed record: a field's type chooses its control and checks what is typed."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_type_hints

import msgspec
from msgspec import Struct, inspect
from PySide6.QtCore import QSignalBlocker, Qt, Signal, SignalInstance
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from inglenook.ui.widgets.controls import Label
from inglenook.ui.widgets.setting_row import SettingRow


class FormRow(Struct, frozen=True):
    path: str
    """The field's name, with dots through nested records."""
    title: str
    hint: str = ""
    choices: Mapping[Any, str] | None = None
    """The values to choose from, each with the label that the user sees."""
    blank: str = ""
    """The placeholder, which says what an empty field means."""
    keywords: str = ""
    """Other words that people search for it by, such as its names in other apps."""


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


class FormField(SettingRow):
    """A row whose control edits a value of the type `kind`, and says what is wrong with it."""

    edited = Signal(str, object)

    def __init__(self, row: FormRow, kind: Any, control_width: int) -> None:
        self._row, self._kind = row, kind
        info = inspect.type_info(kind)
        self._info = info.types[0] if isinstance(info, inspect.UnionType) else info
        self._read: Callable[[], Any]
        self.show_value: Callable[[Any], None]
        if row.choices:
            changed = self._choice(row.choices)
        elif isinstance(self._info, inspect.BoolType):
            changed = self._tick()
        elif isinstance(self._info, inspect.IntType | inspect.FloatType):
            changed = self._number()
        else:
            changed = self._lines(listed=not isinstance(self._info, inspect.StrType))
        super().__init__(row.title, row.hint, self.control, control_width, row.keywords)
        self.set_blank(row.blank)
        changed.connect(self._check)

    def set_blank(self, text: str) -> None:
        if isinstance(self.control, QLineEdit | QPlainTextEdit):
            self.control.setPlaceholderText(text)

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

    def _choice(self, choices: Mapping[Any, str]) -> SignalInstance:
        box = self.control = DropDown()
        for value, title in choices.items():
            box.addItem(title, value)

        def show(value: Any) -> None:
            if box.findData(value) < 0:
                box.addItem(str(value), value)
            box.setCurrentIndex(box.findData(value))

        self._read, self.show_value = box.currentData, show
        return box.currentIndexChanged

    def _tick(self) -> SignalInstance:
        box = self.control = QCheckBox()
        box.setObjectName("tick")
        self._read, self.show_value = box.isChecked, box.setChecked
        return box.toggled

    def _number(self) -> SignalInstance:
        line = self.control = QLineEdit(alignment=Qt.AlignmentFlag.AlignRight)
        self._read = lambda: self._parse(line.text().strip())
        self.show_value = lambda value: line.setText("" if value is None else f"{value:.12g}")
        return line.textChanged

    def _parse(self, text: str) -> float | None:
        if not text:
            return None
        return (
            int(text) if isinstance(self._info, inspect.IntType) else float(text.replace(",", "."))
        )

    def _lines(self, listed: bool) -> SignalInstance:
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
        return box.textChanged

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
