"""Replaces a model's context with a larger one, and knows how large it could become."""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import llama_cpp
from msgspec.structs import replace

from inglenook_engine.errors import ModelFileError, UnavailableError
from inglenook_engine.llama.allocation import Allocation, OutOfMemoryError
from inglenook_engine.log import log
from inglenook_engine.options import Device, ModelInfo
from inglenook_engine.weights.fit import Plan, beside, smaller
from inglenook_engine.weights.reach import Reach, reach


class Growth:
    def __init__(
        self,
        allocation: Allocation,
        survey: Callable[[], Iterable[Device]],
        devices: list[Device],
        notes: tuple[str, ...],
        progress: Callable[[float], object],
        ran_out: bool,
    ) -> None:
        """`devices` are as they were before the load. `ran_out` says that it had to take less.

        `progress` is called whenever a growth loads the weights again.
        """
        self._progress = progress
        self._allocation, self._survey, self._notes = allocation, survey, notes
        self._first = allocation.plan
        self._room = self._first.room if ran_out else None
        self._devices = devices
        """The devices as they would be without this model."""
        self._held: dict[str, int] = {}
        """By how much this model lowers each device's reported free memory. It may be zero."""
        self._others: Mapping[str, int] = {}
        self._failed = False
        self._reach = Reach(self._first)

    def settle(self) -> None:
        """Call this once the context, and all that goes with it, has been allocated."""
        if not self._allocation.options.context:
            now = {device.name: device.free for device in self._survey()}
            self._held = {d.name: max(0, d.free - now.get(d.name, d.free)) for d in self._devices}
        self._plan_ahead()

    def reserve(self, others: Mapping[str, int]) -> None:
        """Plan around what other models hold. That also allows another try after a failure."""
        self._allocation.drafts.reserve(others, self._allocation.plan)
        if others != self._others and not self._allocation.options.context:
            self._others, self._failed = others, False
            self._measure()

    def info(self) -> ModelInfo:
        return replace(
            self._allocation.info((*self._notes, *self._growth_notes())),
            context=self._reach.most(),
            context_at_full_speed=self._reach.most(may_move=False),
            context_if_agreed=0 if self._allocation.options.context else self._reach.most_if_agreed,
        )

    def grow(self, cells: int, may_move: bool) -> bool:
        """Grow to at least `cells`, or else keep the size. Return whether the chats were kept."""
        allocation = self._allocation
        self._measure()
        if not (choices := self._reach.choices(cells, may_move)):
            return True
        old, old_key = allocation.plan, allocation.capabilities.state_key
        try:
            state = _save_state(allocation.context)
        except MemoryError:
            self._failed = True
            self._plan_ahead()
            return True
        # The old context is freed first, since a GPU seldom has room for both.
        self._failed = not any(map(self._try, self._attempts(choices, may_move)))
        if self._failed and not self._try(old):
            raise UnavailableError(
                "Memory ran out while the context grew. Close other programs, then try again."
            )
        log.info("context replaced", before=old.context, after=allocation.plan.context)
        same_kind = allocation.capabilities.state_key == old_key
        return same_kind and bool(
            llama_cpp.llama_state_set_data(allocation.context, state, len(state))
        )

    def _attempts(self, choices: list[Plan], may_move: bool) -> Iterator[Plan]:
        yield from choices
        allocation, least = self._allocation, choices[-1]
        options = replace(allocation.options, context=least.context)
        if options.gpu_layers is None and allocation.can_reload:
            less = smaller(least, allocation.header, options, beside(self._devices, self._others))
            if less and less.verdict != "too_big" and self._reach.allows(less, may_move):
                yield less

    def _try(self, plan: Plan) -> bool:
        with suppress(OutOfMemoryError, ModelFileError):
            return self._allocation.place(plan, self._report)
        return False

    def _report(self, fraction: float) -> bool:
        """Never cancel, since that would leave the running requests with no model."""
        self._progress(fraction)
        return True

    def _measure(self) -> None:
        self._devices = [
            replace(device, free=device.free + self._held.get(device.name, 0))
            for device in self._survey()
        ]
        self._plan_ahead()

    def _plan_ahead(self) -> None:
        allocation, now = self._allocation, self._allocation.plan
        devices = beside(self._devices, self._others)
        self._reach = reach(now, allocation.header, allocation.options, devices, self._room)
        if self._failed:
            self._reach = Reach(now)
        elif not allocation.can_reload:
            in_place = (plan for plan in self._reach.larger if plan.placement == now.placement)
            self._reach = replace(self._reach, larger=tuple(in_place))

    def _growth_notes(self) -> Iterator[str]:
        first, now = self._first, self._allocation.plan
        layers = first.gpu_layers - now.gpu_layers
        experts = now.experts_on_cpu - first.experts_on_cpu
        if now.slower_than(first):
            moved = f"{layers}" if layers > 0 else f"the experts of {experts}"
            yield (
                f"To make room for {now.context:,} tokens, {moved} of {now.layers} layers moved "
                "off the GPU. Replies are slower until the model is loaded again."
            )
        if self._failed:
            yield (
                f"Memory ran out, so the context could not grow past {now.context:,} tokens. "
                "To try again, close other programs and load the model again."
            )


def _save_state(context: Any) -> Any:
    """All the sequences at once, so that cells which they share are copied, and stay, as one."""
    state = (ctypes.c_uint8 * llama_cpp.llama_state_get_size(context))()
    llama_cpp.llama_state_get_data(context, state, len(state))
    return state
