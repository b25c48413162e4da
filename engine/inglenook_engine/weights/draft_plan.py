"""Which files can draft for a model, and where they fit in the memory that it leaves spare."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from inglenook_engine.options import Device, LoadOptions
from inglenook_engine.weights.estimate import estimate
from inglenook_engine.weights.fit import Plan, beside, margin, shares_memory
from inglenook_engine.weights.header import Header, parts_of

Kind = Literal["own_mtp", "mtp_file", "assistant", "small_model"]
"""An assistant is Gemma's kind of MTP file, which reads the model's KV cache and has none."""

DRAFT_CONTEXT = 2048
ROLLBACK = 3
"""How many earlier states a recurrent model keeps, so that it can undo a short draft in place."""
SMALLER_BY = 5
"""A model that is not this many times smaller takes longer to draft than its drafts save."""

_VOCABULARY_PADDING = 256
"""The sizes of one family pad the same vocabulary to different lengths."""
_ASSISTANTS = {"gemma4-assistant": "gemma4"}
# These lists follow the pinned llama.cpp, which aborts if it is asked for MTP that it lacks.
_ONE_MTP_LAYER = """
    bailingmoe3 cohere2moe deepseek2 deepseek32 deepseek4 glm-dsa glm4moe glm5-next mellum
    nemotron_h_moe qwen35 qwen35moe qwen3next qwen4exp xing4_0
"""
_ANY_MTP_LAYERS = "deepseek41 hy_v3 mimo2 step35"
_ROLLS_BACK = """
    bailingmoe3 clover_moe deepseek4 deepseek41 glm5-next inkling2 inkling2_loop kimi-k3 kimi-k31
    lfm2 lfm2moe lfm3 nemotron_h nemotron_h_moe qwen35 qwen35moe qwen4exp
"""


class Candidate(Struct, frozen=True):
    path: Path
    header: Header
    kind: Kind

    @property
    def name(self) -> str:
        return "its MTP layers" if self.kind == "own_mtp" else self.path.stem

    @property
    def first_layer(self) -> int:
        """The first of the file's layers that drafting runs."""
        mtp = self.header.count("nextn_predict_layers")
        whole = self.kind == "small_model"
        return 0 if whole else max(0, self.header.count("block_count") - mtp)


class DraftPlan(Struct, frozen=True):
    candidate: Candidate
    gpu: Device | None
    memory: dict[str, int]
    """The bytes that the candidate takes, by device name."""
    rollback_memory: dict[str, int] = {}
    """The bytes that a recurrent main model takes to keep `rollback` earlier states."""

    @property
    def rollback(self) -> int:
        return ROLLBACK if self.rollback_memory else 0

    @property
    def changes_model(self) -> bool:
        """Whether the main model must be loaded differently for it."""
        return self.candidate.kind == "own_mtp" or bool(self.rollback)


def mtp_files(model: Path) -> list[Path]:
    """The MTP files beside a model. One that is named for this very file comes first."""
    first = parts_of(model)[0]
    # A repository keeps the parts of a large model in a folder below its MTP file.
    folders = [first.parent, *([first.parent.parent] if len(parts_of(model)) > 1 else [])]
    found = [path for folder in folders for path in folder.glob("[mM][tT][pP]-*.[gG][gG][uU][fF]")]
    return sorted(found, key=lambda path: (not first.stem.startswith(path.stem[4:]), path))


def drafts_as(model: Header, other: Header, same_file: bool = False) -> Kind | None:
    """How `other` could draft for `model`, going by their headers."""
    if same_file:
        return "own_mtp" if _has_mtp(model) else None
    tokenizer = "tokenizer.ggml.model"
    if (
        model.metadata.get(tokenizer) != other.metadata.get(tokenizer)
        or abs(model.vocabulary_size - other.vocabulary_size) > _VOCABULARY_PADDING
    ):
        return None
    width = model.count("embedding_length")
    if other.architecture in _ASSISTANTS:
        suits = _ASSISTANTS[other.architecture] == model.architecture
        return "assistant" if suits and other.count("embedding_length_out") == width else None
    if not any(tensor.name.startswith("blk.0.") for tensor in other.tensors):
        suits = other.architecture == model.architecture and _has_mtp(other)
        return "mtp_file" if suits and other.count("embedding_length") == width else None
    return "small_model" if active_bytes(other) * SMALLER_BY <= active_bytes(model) else None


def active_bytes(header: Header, first_layer: int = 0, with_mtp: bool = False) -> float:
    """The bytes of weights that one token is computed with, from that layer on."""
    layers = estimate(_as_plain_layers(header) if with_mtp else header, LoadOptions()).layers
    idle = 1 - experts_used(header)
    return sum(layer.weights - layer.experts * idle for layer in layers[first_layer:])


def experts_used(header: Header) -> float:
    """The share of a layer's experts that one token uses."""
    return min(1.0, header.count("expert_used_count", 1) / header.count("expert_count", 1))


def plans_for(
    candidate: Candidate, header: Header, options: LoadOptions, plan: Plan, cpu: Device
) -> Iterator[DraftPlan]:
    """The ways to place the candidate beside the planned model that fit, best first."""
    states = _rollback_memory(header, options, plan, cpu)
    for gpu in _places(candidate, plan):
        memory = _memory(candidate, options, plan, cpu, gpu)
        if states and _fits(Counter(memory) + Counter(states), plan, cpu):
            yield DraftPlan(candidate, gpu, memory, states)
        if _fits(memory, plan, cpu):
            yield DraftPlan(candidate, gpu, memory)


def left_by_others(
    plan: Plan, devices: Sequence[Device], others: Mapping[str, int]
) -> tuple[Plan, Device]:
    """The plan and the CPU, with only the room that our other models leave on `devices`."""
    cpu, *gpus = beside(devices, others)
    left = {gpu.name: gpu.free - margin(gpu) for gpu in gpus if gpu.name in others}
    room = {name: min(size, left.get(name, size)) for name, size in plan.room.items()}
    return replace(plan, room=room), cpu


def _has_mtp(header: Header) -> bool:
    layers = header.count("nextn_predict_layers")
    first = f"blk.{header.count('block_count') - layers}.nextn.eh_proj.weight"
    known = _ANY_MTP_LAYERS.split() + (_ONE_MTP_LAYER.split() if layers == 1 else [])
    return header.architecture in known and any(tensor.name == first for tensor in header.tensors)


def _as_plain_layers(header: Header) -> Header:
    """A header in which MTP layers count like others. An estimate leaves them out otherwise."""
    key = f"{header.architecture}.nextn_predict_layers"
    return replace(header, metadata=header.metadata | {key: 0})


def _places(candidate: Candidate, plan: Plan) -> Sequence[Device | None]:
    """The GPUs that the candidate may run on, and None for the CPU."""
    if candidate.kind == "own_mtp":  # llama.cpp puts them with the model's last layers.
        return [plan.devices[-1] if plan.gpu_layers > 1 else None]
    roomiest = sorted(plan.devices, key=lambda gpu: plan.memory[gpu.name] - plan.room[gpu.name])
    # The CPU could not draft as fast as a GPU that holds the whole model writes.
    return [*roomiest, *([] if plan.verdict == "gpu" else [None])]


def _memory(
    candidate: Candidate, options: LoadOptions, plan: Plan, cpu: Device, gpu: Device | None
) -> dict[str, int]:
    small = candidate.kind == "small_model"
    header = candidate.header if small else _as_plain_layers(candidate.header)
    sizes = estimate(header, options)
    layers = sizes.layers[candidate.first_layer :]
    on_host = sizes.logits + sizes.inputs(DRAFT_CONTEXT)
    if candidate.kind == "own_mtp":
        layers = layers[:-1]  # The output layer is the model's own.
    else:
        on_host += sizes.vocabulary + sizes.embedding - (0 if gpu else sizes.tied)
    context = plan.context if candidate.kind == "assistant" else DRAFT_CONTEXT
    running = sum(layer.size(DRAFT_CONTEXT) for layer in layers) + sizes.compute(context)
    return {cpu.name: on_host, gpu.name: running} if gpu else {cpu.name: on_host + running}


def _rollback_memory(
    header: Header, options: LoadOptions, plan: Plan, cpu: Device
) -> dict[str, int]:
    """The size of the earlier states on each device. Empty if llama.cpp cannot keep them."""
    if header.architecture not in _ROLLS_BACK.split():
        return {}
    layers = estimate(header, options).layers
    places = [cpu] * (len(layers) - plan.gpu_layers)
    places += [
        gpu for gpu, count in zip(plan.devices, plan.split, strict=True) for _ in range(count)
    ]
    states = dict.fromkeys((place.name for place in places), 0)
    for layer, place in zip(layers, places, strict=True):
        states[place.name] += layer.state * ROLLBACK
    return states


def _fits(more: dict[str, int], plan: Plan, cpu: Device) -> bool:
    total = {each: plan.memory[each.name] + more.get(each.name, 0) for each in (cpu, *plan.devices)}
    shared = sum(size for device, size in total.items() if shares_memory(device, cpu))
    return shared <= cpu.free - margin(cpu) and all(
        total[gpu] <= plan.room[gpu.name] for gpu in plan.devices if more.get(gpu.name)
    )
