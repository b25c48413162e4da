"""The rows of the Settings page. A new setting is a field of `Settings` and one row here."""

from PySide6.QtCore import QCoreApplication

from inglenook.ui.widgets.forms import FormRow

TEXT_SIZES = (70, 80, 90, 100, 110, 125, 150, 175, 200)


def _tr(text: str) -> str:
    return QCoreApplication.translate("", text)


def appearance_rows() -> list[FormRow]:
    return [
        FormRow(
            "theme",
            _tr("Theme"),
            _tr("Light, dark, or as your system is set."),
            {"system": _tr("System"), "light": _tr("Light"), "dark": _tr("Dark")},
            keywords=_tr("mode night colour color scheme"),
        ),
        FormRow(
            "text_size",
            _tr("Text size"),
            _tr("For the whole window."),
            {size: f"{size}%" for size in TEXT_SIZES},
            keywords=_tr("font zoom scale larger bigger smaller"),
        ),
        FormRow(
            "chat_width",
            _tr("Chat width"),
            _tr("How wide the column of messages may be."),
            {"usual": _tr("Usual"), "wide": _tr("Wide"), "full": _tr("Full width")},
            keywords=_tr("widescreen container layout"),
        ),
        FormRow(
            "wrap_code",
            _tr("Wrap code"),
            _tr("Otherwise a code block with long lines scrolls sideways."),
            keywords=_tr("word wrapping horizontal"),
        ),
    ]


def chatting_rows() -> list[FormRow]:
    return [
        FormRow(
            "send_key",
            _tr("Send message with"),
            _tr("Shift+Enter always starts a new line."),
            {"enter": _tr("Enter"), "ctrl+enter": _tr("Ctrl+Enter")},
            keywords=_tr("keyboard shortcut return submit newline ctrl"),
        ),
        FormRow(
            "write_titles",
            _tr("Auto-generate chat titles"),
            _tr("The model writes them. Otherwise a chat is named after its first words."),
            keywords=_tr("automatic naming rename"),
        ),
        FormRow(
            "read_ahead",
            _tr("Preload while typing"),
            _tr("The model loads and reads ahead while you type, so replies start sooner."),
            keywords=_tr("prefill prompt processing warm up speed battery"),
        ),
    ]


def speed_rows() -> list[FormRow]:
    return [
        FormRow(
            "engine.speculate",
            _tr("Speculative decoding"),
            _tr(
                "Faster replies, guessed from repeated text, a small draft model or the "
                "model’s MTP layers. The model checks every guess."
            ),
            keywords=_tr("drafter multi-token prediction n-gram"),
        ),
        FormRow(
            "disk_cache_gb",
            _tr("Prompt cache on disk (GB)"),
            _tr("Keeps what models have read, so a long chat resumes at once. 0 keeps nothing."),
            keywords=_tr("KV caching prefix storage space size"),
        ),
        FormRow(
            "engine.threads",
            _tr("CPU threads"),
            _tr("Shared by the loaded models. Automatic uses fewer on a busy computer."),
            blank=_tr("Automatic"),
            keywords=_tr("cores processor pool"),
        ),
        FormRow(
            "engine.replies_at_once",
            _tr("Parallel requests"),
            _tr("How many replies each model writes at once. More wait their turn."),
            keywords=_tr("max concurrent concurrency predictions slots continuous batching"),
        ),
        FormRow(
            "engine.queue_limit",
            _tr("Max queued requests"),
            _tr("How many may wait. Past this, a new one is refused."),
            keywords=_tr("limit"),
        ),
    ]


def loading_rows() -> list[FormRow]:
    return [
        FormRow(
            "unload_after_minutes",
            _tr("Auto-unload (minutes)"),
            _tr("An idle model frees its memory after this long. 0 keeps models loaded."),
            keywords=_tr("keep alive TTL timeout eject RAM VRAM"),
        ),
        FormRow(
            "helper_process",
            _tr("Run models in separate processes"),
            _tr("If a model crashes, the window lives on. It applies from the next load."),
            keywords=_tr("helper isolation"),
        ),
    ]
