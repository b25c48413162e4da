"""The rows for how one model is loaded."""

from PySide6.QtCore import QCoreApplication

from inglenook.ui.widgets.forms import FormRow

AUTOMATIC, CPU_ONLY = "automatic", "cpu"


def _tr(text: str) -> str:
    return QCoreApplication.translate("", text)


def devices_row() -> FormRow:
    return FormRow(
        "",
        _tr("Devices"),
        _tr("Where the model runs."),
        {AUTOMATIC: _tr("Automatic"), CPU_ONLY: _tr("The CPU only")},
        keywords=_tr("GPU CPU graphics card CUDA Vulkan Metal runtime"),
    )


def load_rows() -> list[FormRow]:
    automatic = _tr("Automatic")
    switch = {None: automatic, True: _tr("On"), False: _tr("Off")}
    return [
        FormRow(
            "load.context",
            _tr("Context length"),
            _tr("How much of a chat it can see, in tokens. A number is a fixed limit."),
            blank=_tr("Grows as needed"),
            keywords=_tr("size window num_ctx n_ctx"),
        ),
        FormRow(
            "load.context_before_speed",
            _tr("Put context before speed"),
            _tr("Lets layers move off the GPU to grow past 32,768 tokens."),
        ),
        FormRow(
            "load.gpu_layers",
            _tr("GPU offload"),
            _tr("How many layers are on the GPU. Fewer need less of its memory, and are slower."),
            blank=automatic,
            keywords=_tr("VRAM ngl n_gpu_layers num_gpu acceleration"),
        ),
        FormRow(
            "load.cache_type",
            _tr("KV cache quantisation"),
            _tr("A smaller cache makes room for more context."),
            {"f16": _tr("Full (f16)"), "q8_0": _tr("Half (q8_0)"), "q4_0": _tr("Quarter (q4_0)")},
            keywords=_tr("quantization type memory VRAM"),
        ),
        FormRow(
            "load.flash_attention",
            _tr("Flash attention"),
            _tr("Usually faster, and needs less memory."),
            switch,
        ),
        FormRow(
            "load.experts_on_cpu",
            _tr("MoE experts on CPU"),
            _tr("Lets a large mixture-of-experts model use a small GPU."),
            switch,
            keywords=_tr("offload"),
        ),
        FormRow(
            "load.image_tokens",
            _tr("Max image tokens"),
            _tr("Fewer make an image quicker to read, and its details harder to see."),
            blank=automatic,
            keywords=_tr("vision resolution"),
        ),
        FormRow(
            "threads",
            _tr("CPU threads"),
            _tr("For this model, in place of the number in Settings."),
            blank=automatic,
        ),
        FormRow(
            "load.chat_template",
            _tr("Chat template"),
            _tr("How messages become a prompt, in Jinja."),
            blank=_tr("The model’s own"),
            keywords=_tr("format"),
        ),
    ]
