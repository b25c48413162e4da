"""Shows how much of the context a chat and its draft fill."""

from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QWidget

from inglenook.chats.records import Usage
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.controls import Label, set_kind, set_tooltip
from inglenook.ui.widgets.meter import Meter

NEARLY_FULL = 0.85


def in_thousands(tokens: int) -> str:
    """A token count as context sizes are usually written, where 8,192 is 8k."""
    return str(tokens) if tokens < 1000 else f"{tokens / 1024:.1f}".removesuffix(".0") + "k"


class ContextMeter(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.bar = Meter(theme)
        self.bar.setAccessibleName(self.tr("Context used"))
        self.bar.setFixedWidth(56)
        self.count = Label(kind="small")
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 4, 0)
        row.setSpacing(8)
        row.addWidget(self.bar)
        row.addWidget(self.count)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        self.hide()

    def show_usage(self, usage: Usage) -> None:
        share, about = usage.tokens / usage.context, "" if usage.exact else "~"
        tight = share > NEARLY_FULL or usage.messages_left_out > 0
        count = f"{about}{in_thousands(usage.tokens)} / {in_thousands(usage.context)}"
        self.count.setText(count if usage.tokens else "")
        self.bar.set_fraction(share)
        set_kind(self.bar, "error" if share >= 1 else "warning" if tight else "")
        tip = self.tr("This chat and your draft fill {}{:,} of the context’s {:,} tokens.")
        tip = tip.format(about, usage.tokens, usage.context)
        if summarised := usage.messages_summarised:
            tip += self.tr(" Earlier messages summarised: {:,}.").format(summarised)
        if usage.messages_left_out:
            tip += self.tr(" Earlier messages that do not fit: {:,}.").format(
                usage.messages_left_out
            )
        set_tooltip(self, tip)

    def fit(self, room: int) -> None:
        """Leave out the bar, and then the numbers too, rather than be wider than `room`."""
        numbers = self.count.sizeHint().width() + 4
        self.bar.setVisible(numbers + 8 + self.bar.width() <= room)
        self.setVisible(bool(self.count.text()) and numbers <= room)
