"""What drafting should cost for a model in its place, worked out with no clock.

A request with a seed uses these costs as they are. For others, measurements replace them. Since a
seeded request cannot back off by the clock, the figures for the CPU err on the costly side. Those
for a GPU are estimates that no measurement has checked.
"""

import math

from inglenook_engine.drafting.costs import DraftCosts
from inglenook_engine.options import LoadOptions
from inglenook_engine.weights.draft_plan import DraftPlan, active_bytes, experts_used
from inglenook_engine.weights.estimate import OUTPUTS, estimate
from inglenook_engine.weights.fit import Plan
from inglenook_engine.weights.header import Header

_GPU_SPEED = 6
"""How many times faster than the CPU a GPU reads weights."""
_GPU_TOKEN = 0.08
"""What one more token adds to a batch on a GPU."""
_GPU_LAYER_BYTES = 30e6
"""Starting a layer's kernels on a GPU takes as long as reading this many bytes."""
_CORES_TO_FILL_MEMORY = 3
"""About this many cores can compute with 4-bit weights as fast as memory delivers them. With more,
the cores wait for memory, and a batch's other tokens are computed in that wait.
"""
_TILE = 4
"""ggml's CPU kernels take the tokens of a batch in fours, and any that are left over singly."""


def modelled_costs(header: Header, plan: Plan, draft: DraftPlan | None, cores: int) -> DraftCosts:
    layers = estimate(header, LoadOptions()).layers
    share = experts_used(header)
    values = sum(math.prod(tensor.shape) for tensor in header.tensors)
    bits = 8 * sum(tensor.size for tensor in header.tensors) / max(values, 1)
    cpu_token = min(1.0, _CORES_TO_FILL_MEMORY / cores * 5 / max(bits, 5))

    def batch(size: int) -> float:
        """Its time, as the bytes that the CPU could read in that time."""
        on_cpu = 1 + cpu_token * (_cpu_work(size) - 1)
        on_gpu = (1 + _GPU_TOKEN * (size - 1)) / _GPU_SPEED
        # Each token of a batch brings in some experts that the others do not use.
        experts = (1 - (1 - share) ** size) / share
        total = plan.gpu_layers * _GPU_LAYER_BYTES / _GPU_SPEED
        for number, layer in enumerate(layers):
            gpu = number >= len(layers) - plan.gpu_layers
            total += (layer.weights - layer.experts) * (on_gpu if gpu else on_cpu)
            if gpu and number >= plan.experts_on_cpu:
                total += layer.experts * share * max(on_gpu, experts / _GPU_SPEED)
            else:
                total += layer.experts * share * max(on_cpu, experts)
        return total

    step = batch(1) or 1.0
    guess = _guess(draft) / step if draft else 0.0
    return DraftCosts(
        batches=tuple(batch(size) / step for size in range(1, OUTPUTS + 1)),
        guess=guess,
        read=guess * (0.05 if draft and draft.gpu else 0.4 * cpu_token),
        # One sequence's state, which is copied more slowly than weights are read.
        snapshot=sum(layer.state for layer in layers) / step,
    )


def _cpu_work(size: int) -> float:
    """The arithmetic of a batch, in single tokens. Later tiles reuse the unpacked weights."""
    tiles, rest = divmod(size, _TILE)
    return rest + (0.8 + 2.2 * tiles if tiles else 0)


def _guess(draft: DraftPlan) -> float:
    candidate = draft.candidate
    weights = active_bytes(candidate.header, candidate.first_layer, candidate.kind != "small_model")
    if not draft.gpu:
        return weights
    layers = candidate.header.count("block_count") - candidate.first_layer + 1
    return (weights + layers * _GPU_LAYER_BYTES) / _GPU_SPEED
