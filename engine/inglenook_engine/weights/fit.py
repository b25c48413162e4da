"""Choosing a model's context, and which of its layers go on which device."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from inglenook_engine.errors import ModelFileError
from inglenook_engine.options import DEFAULT_CONTEXT, Device, LoadOptions
from inglenook_engine.weights.estimate import EXPERTS, estimate
from inglenook_engine.weights.header import Header
from inglenook_engine.weights.projector import projector_for

Verdict = Literal["gpu", "partly", "cpu", "too_big"]

_USEFUL_CONTEXT = 4096
_LAST_RESORT_CONTEXT = 2048


class Plan(Struct, frozen=True, kw_only=True):
    context: int
    gpu_layers: int
    layers: int
    """The number of layers, including the output layer, as llama.cpp counts them."""
    devices: tuple[Device, ...]
    """The GPUs that hold layers, in the layers' order. Empty means the CPU alone."""
    split: tuple[int, ...]
    """How many layers each of those GPUs holds. It is passed to llama.cpp as `tensor_split`."""
    experts_on_cpu: int
    """How many layers, from the first, leave their experts on the CPU. See `cpu_tensors`."""
    memory: dict[str, int]
    """The bytes expected on the CPU and on each of `devices`, by name."""
    verdict: Verdict
    room: dict[str, int]
    """The bytes that each GPU was allowed, whether or not it was used."""
    projector_on: str | None = None
    """The GPU that has room for the projector, if any. Otherwise `memory` counts it on the CPU."""

    @property
    def cpu_tensors(self) -> str | None:
        """The pattern of the tensors that llama.cpp must be told to keep on the CPU."""
        layers = "|".join(map(str, range(self.experts_on_cpu)))
        return rf"blk\.({layers})\.{EXPERTS}" if layers else None

    @property
    def placement(self) -> tuple[object, ...]:
        """Equal for two plans that put the weights in the same places."""
        return tuple(gpu.name for gpu in self.devices), self.split, self.experts_on_cpu

    def slower_than(self, other: "Plan") -> bool:
        return self.gpu_layers < other.gpu_layers or self.experts_on_cpu > other.experts_on_cpu


def plan(header: Header, options: LoadOptions, devices: Sequence[Device]) -> Plan:
    """The fastest placement that fits and keeps to `options`. `devices` starts with the CPU."""
    planner = Planner(header, options, devices, gpu_room(options, devices))
    if options.gpu_layers is None:
        return planner.best(planner.layers)
    return planner.exactly(min(options.gpu_layers, planner.layers))


def smaller(
    failed: Plan, header: Header, options: LoadOptions, devices: Sequence[Device]
) -> Plan | None:
    """The plan to try after `failed` ran out of memory, or None if there is no smaller one.

    A layer count in `options` becomes an upper limit. The other options are kept.
    """
    if failed.devices:
        less = {gpu.name: min(failed.memory[gpu.name], gpu.free) * 3 // 4 for gpu in failed.devices}
        planner = Planner(header, options, devices, failed.room | less)
        return planner.best(min(options.gpu_layers or planner.layers, planner.layers))
    if options.context or failed.context <= _LAST_RESORT_CONTEXT:
        return None
    context = max(failed.context // 2, _LAST_RESORT_CONTEXT)
    return Planner(header, options, devices, {}).plan_for(context, {}, 0)


def beside(devices: Sequence[Device], others: Mapping[str, int]) -> list[Device]:
    """The devices, less what our other models hold. `others` gives those bytes by device name.

    The system counts mapped weights as free. Metal reports only what the asking process uses, and
    some Vulkan drivers report a constant. So reported free memory may still include those models.
    """
    cpu, *gpus = devices
    shared = sum(others.get(device.name, 0) for device in devices if shares_memory(device, cpu))
    free = {gpu: min(gpu.free, gpu.total - others[gpu.name]) for gpu in gpus if gpu.name in others}
    free[cpu] = min(cpu.free - others.get(cpu.name, 0), cpu.total - shared)
    return [replace(device, free=max(0, free.get(device, device.free))) for device in devices]


def shares_memory(device: Device, cpu: Device) -> bool:
    """Whether what the device holds takes up the system's memory."""
    # An integrated GPU that reports more than the system has was given memory of its own.
    integrated = device.kind == "integrated" and device.total <= cpu.total
    return device.kind == "cpu" or device.unified or integrated


def gpu_room(options: LoadOptions, devices: Sequence[Device]) -> dict[str, int]:
    """The bytes that a model may take on each GPU that it may use."""
    return {gpu.name: gpu.free - margin(gpu) for gpu in _usable(options, devices)}


def _usable(options: LoadOptions, devices: Sequence[Device]) -> list[Device]:
    gpus = devices[1:]
    if options.devices is not None:
        return [gpu for gpu in gpus if gpu.name in options.devices]
    # An integrated GPU beside a discrete one would only hold it back.
    return [gpu for gpu in gpus if gpu.kind == "gpu"] or list(gpus)


def margin(device: Device) -> int:
    """The bytes to leave free for the driver's own buffers and for the desktop."""
    return min(device.total // 10, 2**30)


class Planner:
    def __init__(
        self, header: Header, options: LoadOptions, devices: Sequence[Device], room: dict[str, int]
    ) -> None:
        self.estimate = estimate(header, options)
        self._projector_bytes = 0
        with suppress(ModelFileError):  # The load tells the user.
            if projector := projector_for(header, options):
                self._projector_bytes = projector.memory
        self._cpu, self._room = devices[0], room
        self._gpus = sorted(
            (gpu for gpu in devices[1:] if gpu.name in room),
            key=lambda gpu: (gpu.kind != "gpu", -room[gpu.name]),
        )
        self.layers = len(self.estimate.layers)

        trained = header.count("context_length", DEFAULT_CONTEXT)
        wanted = options.context or min(trained, DEFAULT_CONTEXT)
        least = options.context or min(wanted, _USEFUL_CONTEXT)
        self._contexts = [*range(wanted, least, -1024), least]

        every = self.layers - 1 if any(layer.experts for layer in self.estimate.layers) else 0
        self._fewest_experts = every if options.experts_on_cpu else 0
        self._most_experts = 0 if options.experts_on_cpu is False else every

    def best(self, most: int) -> Plan:
        """Put up to `most` layers on GPUs. Context and experts are given up before layers are."""
        if not self._gpus:
            return self._on_cpu()
        if whole := self._fitting(most):
            return whole
        context, experts = self._contexts[-1], self._most_experts
        count = bisect_left(
            range(1, most), True, key=lambda n: not self._distribute(n, context, experts)
        )
        if count and (assigned := self._distribute(count, context, experts)):
            return self.plan_for(context, assigned, experts)
        return self._on_cpu()

    def exactly(self, count: int) -> Plan:
        """`count` layers on GPUs, even if they seem not to fit."""
        if not count or not self._gpus:
            return self._on_cpu()
        if whole := self._fitting(count):
            return whole
        assigned = dict.fromkeys(self._gpus, 0)
        for _ in range(count):
            assigned[max(assigned, key=lambda gpu: gpu.free / (assigned[gpu] + 1))] += 1
        assigned = {gpu: layers for gpu, layers in assigned.items() if layers}
        return self.plan_for(self._contexts[-1], assigned, self._most_experts)

    def keeping(self, current: Plan, context: int) -> Plan | None:
        """The weights where `current` has them, with another context. None if a GPU overflows."""
        gpus = {gpu.name: gpu for gpu in self._gpus}
        if any(gpu.name not in gpus for gpu in current.devices):
            return None
        same = [gpus[gpu.name] for gpu in current.devices]
        experts = current.experts_on_cpu
        made = self.plan_for(context, dict(zip(same, current.split, strict=True)), experts)
        borrowed = self._borrowed(made.gpu_layers, experts)
        for gpu in same:
            if made.memory[gpu.name] + (borrowed if gpu is same[0] else 0) > self._room[gpu.name]:
                return None
        return made

    def _on_cpu(self) -> Plan:
        return _first_not_too_big([self.plan_for(context, {}, 0) for context in self._contexts])

    def _fitting(self, count: int) -> Plan | None:
        """Fit `count` layers on GPUs by shortening the context, or else by moving experts off."""
        if plans := [
            self.plan_for(context, assigned, self._fewest_experts)
            for context in self._contexts
            if (assigned := self._distribute(count, context, self._fewest_experts))
        ]:
            return _first_not_too_big(plans)
        # If experts must move anyway, prefer a long context: it costs only about one more layer's.
        for context in self._contexts:
            choices = range(self._fewest_experts + 1, self._most_experts + 1)
            first = bisect_left(
                choices, True, key=lambda n: bool(self._distribute(count, context, n))
            )
            if first < len(choices) and (
                assigned := self._distribute(count, context, choices[first])
            ):
                return self.plan_for(context, assigned, choices[first])
        return None

    def _distribute(self, count: int, context: int, experts: int) -> dict[Device, int] | None:
        """How many of the last `count` layers each GPU gets. None if some are left over."""
        assigned = self._fill(count, context, experts, 0)
        if assigned and (more := self.estimate.pipeline(context, list(assigned.values()), experts)):
            return self._fill(count, context, experts, more)
        return assigned

    def _fill(
        self, count: int, context: int, experts: int, reserved: int
    ) -> dict[Device, int] | None:
        sizes = self.estimate
        number = self.layers - count
        borrowed = self._borrowed(count, experts)
        assigned: dict[Device, int] = {}
        for gpu in self._gpus:
            left = (
                self._room[gpu.name]
                - sizes.compute(context)
                - reserved
                - (0 if assigned else borrowed)
            )
            while number < self.layers:
                if (left := left - sizes.on_gpu(number, context, experts)) <= 0:
                    break
                assigned[gpu] = assigned.get(gpu, 0) + 1
                number += 1
        return assigned if number == self.layers else None

    def _borrowed(self, count: int, experts: int) -> int:
        """For a prefill, weights on the CPU are copied to the first GPU, one tensor at a time."""
        on_cpu = self.estimate.layers[: max(self.layers - count, experts)]
        return max((layer.largest_tensor for layer in on_cpu), default=0)

    def plan_for(self, context: int, assigned: dict[Device, int], experts: int) -> Plan:
        split = tuple(assigned.values())
        sizes = self.estimate.memory(context, split, experts)
        memory = dict(zip((self._cpu, *assigned), sizes, strict=True))
        projector_on = self._gpu_for_projector(memory, self._borrowed(sum(split), experts))
        memory[projector_on or self._cpu] += self._projector_bytes
        shared = sum(size for device, size in memory.items() if shares_memory(device, self._cpu))
        verdict: Verdict = "gpu" if sum(split) == self.layers and not experts else "partly"
        if shared > self._cpu.free or any(size > device.free for device, size in memory.items()):
            verdict = "too_big"
        elif not assigned:
            verdict = "cpu"
        return Plan(
            context=context,
            gpu_layers=sum(split),
            layers=self.layers,
            devices=tuple(assigned),
            split=split,
            experts_on_cpu=experts,
            memory={device.name: size for device, size in memory.items()},
            verdict=verdict,
            room=self._room,
            projector_on=projector_on.name if projector_on else None,
        )

    def _gpu_for_projector(self, memory: dict[Device, int], borrowed: int) -> Device | None:
        """It takes only spare room, since layers serve every token and it serves only images."""
        for gpu in list(memory)[1:] if self._projector_bytes else ():
            if memory[gpu] + borrowed + self._projector_bytes <= self._room.get(gpu.name, 0):
                return gpu
        return None


def _first_not_too_big(plans: Sequence[Plan]) -> Plan:
    return next((one for one in plans if one.verdict != "too_big"), plans[-1])
