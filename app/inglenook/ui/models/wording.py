"""Fit, placement and progress in plain words, with the numbers beside them."""

import re
from collections import Counter
from collections.abc import Sequence

from PySide6.QtCore import QCoreApplication

from inglenook.models import naming, sources
from inglenook.models.fits import Fit
from inglenook.models.hub.downloads import Download
from inglenook.models.library_model import LibraryModel
from inglenook.models.loaded import LoadedModel
from inglenook.models.notes import drafting_notes
from inglenook.models.units import context_text, size_text
from inglenook_engine.options import ModelInfo

FIT_COLOURS = {"gpu": "good", "cpu": "good", "partly": "warning", "too_big": "error"}


def tr(text: str) -> str:
    return QCoreApplication.translate("Models", text)


def joined(*pieces: object) -> str:
    return " · ".join(str(piece) for piece in pieces if piece)


def fit_words(fit: Fit) -> str:
    return {
        "gpu": tr("Fits on your GPU"),
        "partly": tr("Partly fits on your GPU"),
        "cpu": tr("Fits in memory"),
        "too_big": tr("Too big for free memory"),
    }[fit.verdict]


def fit_numbers(fit: Fit) -> str:
    needs = tr("needs {}") if fit.context else tr("needs about {}")
    return needs.format(size_text(fit.memory))


def fit_details(fit: Fit) -> str:
    context = tr("{} with {} of context").format(fit_numbers(fit), context_text(fit.context))
    layers = tr("{} of {} layers").format(fit.gpu_layers, fit.layers)
    return joined(context, 0 < fit.gpu_layers < fit.layers and layers)


def quality(quantisation: str) -> str:
    """Describe a quantisation's quality in plain words, from its bits per weight."""
    bits = re.search(r"\d+", naming.quantisation_in(quantisation))
    for most, meaning in (
        (2, tr("Lowest quality")),
        (3, tr("Lower quality")),
        (5, tr("A good balance")),
        (8, tr("Close to the original")),
        (32, tr("Full precision")),
    ):
        if bits and int(bits[0]) <= most:
            return meaning
    return ""


def abilities(model: LibraryModel) -> str:
    return joined(model.sees_images and tr("sees images"), model.uses_tools and tr("uses tools"))


def facts(model: LibraryModel) -> str:
    source_labels = {sources.OURS: tr("Downloaded"), sources.OWN_FILES: tr("Your files")}
    context = model.context and tr("{} context").format(context_text(model.context))
    # A title read from a GGUF header may be shared by two files, so show the unique name too.
    name = model.title != naming.title(model.name) and model.name
    return joined(
        size_text(model.size),
        context,
        abilities(model),
        source_labels.get(model.source, model.source),
        name,
    )


def helper_files(files: Sequence[LibraryModel]) -> str:
    """Say what the files are that the list of models leaves out."""
    purposes = {
        "projector": tr("{} for seeing images"),
        "embedding": tr("{} for searching documents"),
        "draft": tr("{} for speeding up a model"),
        "adapter": tr("{} for fine-tuning a model"),
    }
    counts = Counter(purposes.get(file.kind, tr("{} for other work")) for file in files)
    each = [
        purpose.format(tr("1 file") if count == 1 else tr("{} files").format(count))
        for purpose, count in counts.items()
    ]
    return tr("Also found, but not for chatting: {}.").format(", ".join(each))


def placement(info: ModelInfo) -> str:
    context = tr("{} context").format(context_text(info.context))
    if 0 < info.allocated_context < info.context:
        sizes = context_text(info.allocated_context), context_text(info.context)
        context = tr("{} context, can grow to {}").format(*sizes)
    if not info.gpu_layers:
        return joined(tr("Running on the CPU"), context)
    gpus = ", ".join(device.description for device in info.devices)
    whole = info.gpu_layers >= info.layers
    where = tr("Running on {}") if whole else tr("Running on {} and the CPU")
    layers = tr("{} of {} layers").format(info.gpu_layers, info.layers)
    return joined(where.format(gpus), layers, context)


def drafting(model: LoadedModel, speculate: bool) -> str:
    """What guesses ahead for a loaded model, and why anything else that could does not."""
    if not (speculate and (info := model.state.info)):
        return ""
    repeats_only = [] if info.drafter else [tr("Speculative decoding only where text repeats.")]
    return "\n".join([*repeats_only, *drafting_notes(model)])


def memory(info: ModelInfo) -> str:
    return joined(
        info.measured_bytes and tr("{} in use").format(size_text(info.measured_bytes)),
        info.predicted_bytes and tr("{} predicted").format(size_text(info.predicted_bytes)),
    )


def progress(download: Download) -> str:
    amount = download.total and tr("{} of {}").format(
        size_text(download.done), size_text(download.total)
    )
    left = download.seconds_left
    speed = left is not None and joined(f"{size_text(download.speed)}/s", _time_left(left))
    return {
        "starting": tr("Looking it up…"),
        "waiting": tr("Waiting for another download of the same files…"),
        "checking": tr("Checking what is already here…"),
        "downloading": joined(amount, speed),
        "retrying": joined(tr("Reconnecting…"), amount),
        "converting": joined(tr("Preparing it for use…"), f"{download.fraction:.0%}"),
        "paused": joined(tr("Paused"), amount),
        "failed": joined(tr("Stopped"), amount),
        "done": tr("Ready"),
    }[download.phase]


def _time_left(seconds: float) -> str:
    if seconds < 60:
        return tr("{} s left").format(max(round(seconds), 1))
    if seconds < 5400:
        return tr("{} min left").format(round(seconds / 60))
    return tr("{} h left").format(round(seconds / 3600))
