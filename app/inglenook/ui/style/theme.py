"""The named colours and sizes, and the palette, fonts, style sheets and icons made from them."""

from importlib.resources import files
from string import Template
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontInfo, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from inglenook.ui.style.icons import GlyphIcon

Mode = Literal["system", "light", "dark"]

CHAT_EMS = {"usual": 46, "wide": 68, "full": 10_000}
"""The most that the column of messages may take, for each value of the `chat_width` setting."""
SMALLEST_SYSTEM_POINTS = 10
MONO_FAMILIES = ["JetBrains Mono", "Cascadia Mono", "Menlo", "Consolas", "DejaVu Sans Mono"]


class Colours(Struct, frozen=True, kw_only=True):
    """The theme's colours, each as `#RRGGBB`. A style sheet refers to one as `$name`."""

    background: str
    sidebar: str
    raised: str
    soft: str
    selected: str
    line: str
    strong_line: str
    text: str
    dim: str
    faint: str
    accent: str
    accent_hover: str
    on_accent: str
    selection: str
    found: str
    good: str
    warning: str
    error: str
    error_soft: str
    keyword: str
    string: str
    number: str
    function: str


LIGHT = Colours(
    background="#FDFCFA",
    sidebar="#F4F1EC",
    raised="#FFFFFF",
    soft="#EFEBE4",
    selected="#E4DFD6",
    line="#E2DDD4",
    strong_line="#C9C2B6",
    text="#211E1A",
    dim="#6B645A",
    faint="#A8A094",
    accent="#B8480F",
    accent_hover="#9E3C0A",
    on_accent="#FFFFFF",
    selection="#F4D5BF",
    found="#FBEBA6",
    good="#26753A",
    warning="#8A5D00",
    error="#B3261E",
    error_soft="#FBEFEC",
    keyword="#8238A0",
    string="#26753A",
    number="#A8480F",
    function="#1F5FA8",
)
DARK = Colours(
    background="#1B1917",
    sidebar="#141311",
    raised="#24211E",
    soft="#2C2925",
    selected="#38342F",
    line="#38342F",
    strong_line="#575148",
    text="#ECE7DF",
    dim="#A39B8F",
    faint="#6E675D",
    accent="#F08A4B",
    accent_hover="#F5A06B",
    on_accent="#1B1917",
    selection="#63391F",
    found="#4F4415",
    good="#84C48F",
    warning="#E3B655",
    error="#F2938A",
    error_soft="#2E1F1C",
    keyword="#D4A2EA",
    string="#97CE9B",
    number="#F2A673",
    function="#8FBCF0",
)

_Role = QPalette.ColorRole
_PALETTE = {
    "background": [_Role.Window],
    "raised": [_Role.Base, _Role.Button, _Role.ToolTipBase, _Role.Light],
    "soft": [_Role.AlternateBase, _Role.Midlight],
    "line": [_Role.Mid],
    "strong_line": [_Role.Dark, _Role.Shadow],
    "text": [_Role.WindowText, _Role.Text, _Role.ButtonText, _Role.ToolTipText],
    "dim": [_Role.PlaceholderText],
    "accent": [_Role.Accent, _Role.Link, _Role.LinkVisited],
    "selection": [_Role.Highlight],
}
_SCHEMES = {
    "system": Qt.ColorScheme.Unknown,
    "light": Qt.ColorScheme.Light,
    "dark": Qt.ColorScheme.Dark,
}


class Theme(QObject):
    """Styles the whole application, and restyles it when the user or system changes the theme.

    Every `*.qss` among the resources' themes is applied, `base.qss` first. Besides the colours, a
    sheet may use `$font_size`, `$small_size`, `$reading_size`, `$heading_size`, `$title_size`,
    `$mono_size`, `$mono`, `$icon_size`, `$ringed_icon_size` for one inside a focus ring, and
    `$arrow_room` for the end of a drop-down list.
    """

    changed = Signal()
    layout_changed = Signal()
    """Emitted when `column_width` or `wrap_code` is chosen anew, which needs no new styles."""

    colours: Colours
    dark: bool
    font: QFont
    """The font for controls."""
    small: QFont
    reading: QFont
    """The font for the text of messages."""
    mono: QFont
    icon_size: int
    """The side of an icon that stands beside text, in pixels."""

    def __init__(self, app: QApplication, mode: Mode = "system") -> None:
        super().__init__()
        self._app = app
        # Remember the system font once. A later `Theme` would otherwise start from the font that an
        # earlier one had scaled.
        if app.property("system_font") is None:
            app.setProperty("system_font", app.font())
            app.setStyle("Fusion")
        self._applied: tuple[bool, int] | None = None
        self._chat_width, self.wrap_code = "usual", True
        self.choose(mode)
        app.styleHints().colorSchemeChanged.connect(self._follow)

    def choose(self, mode: Mode, text_size: int = 100) -> None:
        """Apply a colour mode and a text size, which is in per cent."""
        self._mode, self._text_size = mode, text_size
        hints = self._app.styleHints()
        hints.setColorScheme(_SCHEMES[mode])  # The title bar follows this.
        self._follow(hints.colorScheme())

    def choose_layout(self, chat_width: str, *, wrap_code: bool) -> None:
        if (chat_width, wrap_code) != (self._chat_width, self.wrap_code):
            self._chat_width, self.wrap_code = chat_width, wrap_code
            self.layout_changed.emit()

    def column_width(self, extra_ems: int = 0) -> int:
        """The greatest width of a chat's text, in pixels."""
        return (CHAT_EMS[self._chat_width] + extra_ems) * QFontInfo(self.reading).pixelSize()

    def icon(self, name: str, colour: str = "dim") -> QIcon:
        """A Phosphor icon ("copy", "push-pin-fill") in a named colour that follows the theme."""
        return QIcon(GlyphIcon(name, colour, self.colour))

    def colour(self, token: str) -> QColor:
        return QColor(getattr(self.colours, token))

    def _follow(self, system: Qt.ColorScheme) -> None:
        dark = system == Qt.ColorScheme.Dark if self._mode == "system" else self._mode == "dark"
        if self._applied == (dark, self._text_size):
            return
        self._applied = (dark, self._text_size)
        self.dark = dark
        self.colours = DARK if dark else LIGHT
        self.icon_size = 16 * max(self._text_size, 100) // 100
        self._make_fonts()
        self._app.setPalette(self._palette())
        self._app.setFont(self.font)
        self._app.setStyleSheet(self._style_sheet())
        self.changed.emit()

    def _make_fonts(self) -> None:
        system: QFont = self._app.property("system_font")
        points = max(system.pointSizeF(), SMALLEST_SYSTEM_POINTS) * self._text_size / 100
        self.font, self.small, self.reading = QFont(system), QFont(system), QFont(system)
        self.font.setPointSizeF(points)
        self.small.setPointSizeF(points * 0.9)
        self.reading.setPointSizeF(points * 1.125)
        self.mono = QFont(MONO_FAMILIES)
        self.mono.setStyleHint(QFont.StyleHint.Monospace)
        self.mono.setPointSizeF(points * 0.975)
        # Ligatures would show `!=` and `<|` as characters that the text does not hold.
        self.mono.setFeature(QFont.Tag("calt"), 0)

    def _palette(self) -> QPalette:
        palette = QPalette()
        for token, roles in _PALETTE.items():
            for role in roles:
                palette.setColor(role, self.colour(token))
        palette.setColor(_Role.HighlightedText, self.colour("text"))
        for role in _PALETTE["text"]:
            palette.setColor(QPalette.ColorGroup.Disabled, role, self.colour("faint"))
        return palette

    def _style_sheet(self) -> str:
        folder = files("inglenook_resources") / "themes"
        sheets = [sheet for sheet in folder.iterdir() if sheet.name.endswith(".qss")]
        sheets.sort(key=lambda sheet: (sheet.name != "base.qss", sheet.name))
        points = {
            "font": self.font.pointSizeF(),
            "small": self.small.pointSizeF(),
            "reading": self.reading.pointSizeF(),
            "mono": self.mono.pointSizeF(),
            "heading": self.font.pointSizeF() * 1.05,
            "title": self.font.pointSizeF() * 1.6,
        }
        icon = self.icon_size
        return Template("\n".join(sheet.read_text("utf-8") for sheet in sheets)).substitute(
            asdict(self.colours),
            mono=", ".join(f'"{family}"' for family in MONO_FAMILIES),
            folder=str(folder).replace("\\", "/"),
            mode="dark" if self.dark else "light",
            icon_size=f"{icon}px",
            ringed_icon_size=f"{icon - 2}px",
            arrow_room=f"{icon + 12}px",
            **{f"{name}_size": f"{size:.2f}pt" for name, size in points.items()},
        )
