"""The choice of drafts, on a scripted model whose steps move a clock that the test owns."""

import random
from itertools import count
from types import SimpleNamespace

import pytest

from inglenook_engine import Sampling
from inglenook_engine import engine as engine_module
from inglenook_engine.batching.model import Capabilities
from inglenook_engine.drafting import speculator
from inglenook_engine.drafting.costs import CostMeter, DraftCosts
from inglenook_engine.events import Text
from tests.support.scripted import Script, asking
from tests.support.stepping import Stepper

TEXT = "".join(random.Random(0).choices([chr(code) for code in range(33, 127)], k=1200))
"""It has next to no repeats, so n-grams cannot draft it."""
GUESS, READ = 0.1, 0.04


def batches(for_each_token):
    return tuple(1 + for_each_token * extra for extra in range(16))


class Machine:
    """A model and its predictor. A step of one token takes one second of `clock`."""

    def __init__(self, monkeypatch, true_costs, right, memory="plain", rollback=0):
        self.clock, self.true_costs, self.right = 0.0, true_costs, right
        self.log = []
        for module in (speculator, engine_module):
            monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: self.clock))
        modelled = DraftCosts(batches(0.2), GUESS, READ)
        self.capabilities = Capabilities(
            max_sequences=4,
            max_batch=512,
            max_outputs=16,
            memory=memory,
            rollback=rollback,
            draft_costs=modelled,
        )

    def write(self, length, prompt="Go", **sampling):
        """Write that much of TEXT, and return the tokens written for each second."""
        script = Script(TEXT[:length], capabilities=self.capabilities, predictor=lambda _: self)
        with Stepper(script) as engine:
            decode = engine.model.decode

            def timed(chunks):
                if chunks[0].position > len(prompt) and chunks[0].outputs:
                    self.clock += self.true_costs[min(len(chunks[0].tokens), 16) - 1]
                    self.log.append(chunks[0].outputs)
                return decode(chunks)

            engine.model.decode = timed
            ticket = engine.add(asking(prompt, Sampling(**sampling)))
            while engine.engine.busy:
                engine.step()
                if "first token" not in self.log and isinstance(engine.events[ticket][-1], Text):
                    self.log.append("first token")
            assert engine.text(ticket) == TEXT[:length]
        return length / self.clock

    @property
    def sizes(self):
        return [each for each in self.log if isinstance(each, int)]

    def begin(self, reply):
        self.reply, self.read = reply, 0

    def observe(self, chunks):
        pass

    def backlog(self):
        unread = min(len(self.reply.tokens) - self.read, 256)
        return unread if unread > 17 else 0

    def catch_up(self):
        backlog = self.backlog()
        part = min(32, backlog)
        self.read = len(self.reply.tokens) - backlog + part
        self.clock += part * READ
        self.log.append("read")
        return part

    def predictions(self):
        self.read = len(self.reply.tokens)
        for at in count(self.read - self.reply.prompt_tokens):
            self.clock += GUESS
            right = random.Random(at).random() < self.right(at)
            yield (ord(TEXT[at % len(TEXT)]) if right else 0), 0.7


@pytest.fixture
def machine(monkeypatch):
    return lambda *arguments, **more: Machine(monkeypatch, *arguments, **more)


def test_drafts_grow_with_acceptance_and_shrink_with_cost(machine):
    def mean_size(cost, right):
        made = machine(batches(cost), lambda _: right)
        assert made.write(600) > 1.1
        return sum(made.sizes) / len(made.sizes)

    assert mean_size(0.05, 0.95) > 1.5 * mean_size(0.05, 0.7)
    assert mean_size(0.05, 0.9) > 1.5 * mean_size(0.45, 0.9)


def test_the_batch_sizes_that_are_measured_to_be_cheap_are_chosen(machine):
    in_fours = tuple(size % 4 + 1.4 * (size // 4) for size in range(1, 17))
    made = machine(in_fours, lambda _: 0.85)
    assert made.write(1200) > 1.4
    late = [size for size in made.sizes[-100:] if size > 1]
    assert sum(size % 4 == 0 for size in late) > 0.8 * len(late)


@pytest.mark.parametrize(
    ("cost", "right"), [(0.2, 0.05), (1.0, 0.85)], ids=["bad guesses", "slow batches"]
)
def test_drafting_that_loses_costs_only_a_few_percent(machine, cost, right):
    made = machine(batches(cost), lambda _: right)
    assert made.write(1200) > 0.93
    assert 1 < sum(size > 1 for size in made.sizes) < 60


def test_drafting_returns_when_the_reply_becomes_easy_to_guess(machine):
    made = machine(batches(0.2), lambda at: 0.0 if at < 150 else 0.95)
    assert made.write(900) > 1.4


def test_a_long_prompt_is_caught_up_on_late_and_a_part_at_a_time(machine):
    short = machine(batches(0.2), lambda _: 0.9)
    short.write(15, prompt="word " * 600)
    assert "read" not in short.log

    long = machine(batches(0.2), lambda _: 0.9)
    assert long.write(400, prompt="word " * 600) > 1.3
    assert long.log.index("first token") < long.log.index("read")
    assert ("read", "read") not in zip(long.log, long.log[1:], strict=False)


def test_a_greedy_request_with_no_seed_backs_off_when_drafting_loses(machine):
    assert machine(batches(1.0), lambda _: 0.85).write(1200, temperature=0) > 0.93


@pytest.mark.parametrize("temperature", [0, 0.8])
def test_the_clock_does_not_choose_a_seeded_requests_drafts(machine, temperature):
    sampling = {"seed": 3, "temperature": temperature}

    def log(cost, **sampling):
        made = machine(batches(cost), lambda _: 0.8)
        made.write(300, **sampling)
        return made.log

    assert log(0.02, **sampling) == log(1.0, **sampling)
    assert any(size != 1 for size in log(1.0, **sampling)[-20:])
    assert log(0.02) != log(1.0)


def test_a_recurrent_model_that_cannot_roll_back_still_gains(machine):
    assert machine(batches(0.1), lambda _: 0.9, memory="recurrent").write(600) > 1.4


@pytest.mark.parametrize("method", ["begin", "observe", "catch_up", "predictions"])
def test_a_predictor_that_fails_costs_no_reply(machine, method):
    made = machine(batches(0.2), lambda _: 0.9)
    setattr(made, method, lambda *_: 1 / 0)
    assert made.write(100) > 0.9


@pytest.mark.parametrize(
    "seconds",
    [[(16, 60)], [(16, 9), (16, 9), (16, 9), (1, 3)], [(16, 60), (16, 60), *[(1, 1)] * 1000]],
    ids=["one slow batch", "the computer became busy", "a slow spell long ago"],
)
def test_slowness_that_is_not_the_drafts_fault_does_not_end_drafting(seconds):
    meter = CostMeter(DraftCosts(batches(0.2)))
    meter.record(1, 1)
    before = meter.costs()
    for size, taken in seconds:
        meter.record(size, taken)
    assert meter.costs() == before
