"""The larger contexts that a model could grow to, and where its layers would then go."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from inglenook_engine.options import UNASKED_CONTEXT, Device, LoadOptions
from inglenook_engine.weights.fit import Plan, Planner, gpu_room, margin, shares_memory
from inglenook_engine.weights.header import Header

_SIZES = [size << doubled for doubled in range(12) for size in (3072, 4096)]
"""The sizes that a context grows to. They are coarse, so that the reachable size, and with it the
cut of a long chat, does not change whenever free memory does.
"""


class Reach(Struct, frozen=True):
    current: Plan
    larger: tuple[Plan, ...] = ()
    """A plan for each larger context that memory holds, smallest first."""
    agreed: bool = False
    """Whether the user lets layers leave the GPU for a context of more than UNASKED_CONTEXT."""

    def allows(self, plan: Plan, may_move: bool = True) -> bool:
        within = self.agreed or plan.context <= UNASKED_CONTEXT
        return (may_move and within) or not plan.slower_than(self.current)

    def most(self, may_move: bool = True) -> int:
        allowed = (plan for plan in self.larger if self.allows(plan, may_move))
        return max(plan.context for plan in (self.current, *allowed))

    @property
    def most_if_agreed(self) -> int:
        return (self.current, *self.larger)[-1].context

    def choices(self, cells: int, may_move: bool) -> list[Plan]:
        """The plans to try for at least `cells`: a roomy one, so that growths are rare, and then
        the least that would do. Weights stay in place whenever that gives enough.
        """
        enough = [p for p in self.larger if p.context >= cells and self.allows(p, may_move)]
        in_place = [plan for plan in enough if plan.placement == self.current.placement]
        as_fast = [plan for plan in enough if not plan.slower_than(self.current)]
        if not (best := in_place or as_fast or enough):
            return []
        wanted = max(2 * self.current.context, cells + 1024)
        roomy = next((plan for plan in best if plan.context >= wanted), best[-1])
        return [roomy] if roomy is best[0] else [roomy, best[0]]


def reach(
    current: Plan,
    header: Header,
    options: LoadOptions,
    devices: Sequence[Device],
    room: Mapping[str, int] | None = None,
) -> Reach:
    """`devices` are as they would be without this model. `room` further limits each GPU."""
    allowed = gpu_room(options, devices)
    if room is not None:
        allowed = {name: min(size, room[name]) for name, size in allowed.items() if name in room}
    larger = () if options.context else tuple(_larger(current, header, options, devices, allowed))
    return Reach(current, larger, options.context_before_speed)


def _larger(
    current: Plan,
    header: Header,
    options: LoadOptions,
    devices: Sequence[Device],
    room: dict[str, int],
) -> Iterator[Plan]:
    trained = header.count("context_length", current.context)
    for context in sorted({min(size, trained) for size in _SIZES}):
        if context > current.context:
            planner = Planner(header, replace(options, context=context), devices, room)
            made = planner.keeping(current, context) or planner.best(current.gpu_layers)
            chosen = options.gpu_layers is not None and made.gpu_layers < current.gpu_layers
            if chosen or not _system_holds(made, planner, devices[0]):
                return
            yield made


def _system_holds(plan: Plan, planner: Planner, cpu: Device) -> bool:
    """Whether the system's memory holds the plan, and the copy of the cache that a growth makes."""
    layers = planner.estimate.layers
    held = sum(plan.memory[each.name] for each in (cpu, *plan.devices) if shares_memory(each, cpu))
    cache = sum(layer.size(plan.context) - layer.weights for layer in layers)
    # The copy is of a smaller size's cache. While it exists, mapped weights may be paged out.
    while_growing = min(held, cache) + cache * 3 // 4
    return max(held, while_growing) <= cpu.free - margin(cpu)
