"""The thread count, on simulated computers."""

import random
from dataclasses import dataclass

import pytest

from inglenook_engine.thread_tuner import ThreadTuner

CORES = pytest.mark.parametrize("cores", [2, 4, 8, 16, 64])
STEPS = pytest.mark.parametrize("step", [0.005, 0.03, 0.3, 2.0])


@dataclass
class Computer:
    cores: int
    step: float
    """The seconds of a step on every core of the quiet computer."""
    busy: int = 0
    """How many other processes are in an endless loop."""
    stall: float = 1.5
    """What waiting adds to a step when there are more threads than cores."""
    visible: bool = True
    """Whether the system shows that load. A virtual machine does not see its host's."""
    speed: object = None
    """The relative speed of a number of threads, if it is not proportional."""
    usual: int = 0

    def __post_init__(self):
        self.now, self.others, self.random = 1.0, 0.0, random.Random(self.cores)
        self.measured = (self.now, 0.0)
        self.counts = []
        self.tuner = ThreadTuner(self.free_cores, lambda: self.now)
        self.tuner.set_range(self.usual or self.cores, self.cores)

    def free_cores(self):
        (then, others), self.measured = self.measured, (self.now, self.others)
        used = (self.others - others) / (self.now - then) if self.visible else 0
        return self.cores - used - self.random.uniform(0, 0.15)

    def seconds(self, threads):
        speed = self.speed or (lambda count: count)
        crowding = max(1, (threads + self.busy) / self.cores)
        stall = self.stall if threads > 1 and crowding > 1 else 0
        return self.step * speed(self.cores) / speed(threads) * crowding + stall

    def run(self, seconds=0, steps=0, sizes=(1,)):
        """Work for at least this long, and return the speed over that of the best fixed count."""
        counts = range(1, self.cores + 1 - (self.busy if self.stall else 0))
        began, best, done, ideal = self.now, min(map(self.seconds, counts)), 0, 0
        while self.now - began < seconds or done < steps:
            tokens = self.random.choice(sizes)
            work = (4 + tokens) / (4 + sizes[0])
            self.counts.append(threads := self.tuner.choose(tokens))
            hiccup = 0.05 if self.random.random() < self.step / 10 else 0
            took = self.seconds(threads) * work * self.random.gauss(1, 0.04) + hiccup
            self.now += took
            self.others += took * self.busy / max(1, (threads + self.busy) / self.cores)
            self.tuner.record(tokens, took)
            done, ideal = done + 1, ideal + best * work + hiccup
        return ideal / (self.now - began)

    def idle(self, seconds):
        self.tuner.rest()
        self.now += seconds
        self.others += seconds * self.busy


@CORES
@STEPS
def test_a_quiet_computer_keeps_its_speed(cores, step):
    assert Computer(cores, step).run(30, 500) > 0.98


@CORES
@STEPS
@pytest.mark.parametrize("stall", [0.05, 1.5], ids=["sleeping", "spinning"])
def test_the_count_follows_a_load_that_comes_and_goes(cores, step, stall):
    computer = Computer(cores, step, stall=stall)
    for busy in (1, cores // 2, cores - 1):
        computer.busy = busy
        computer.run(10, 12)
        assert computer.run(10, 40) > 0.85
        computer.busy = 0
        computer.run(1, 3)
        assert computer.run(4, 20) > 0.93


@CORES
@pytest.mark.parametrize("sizes", [(256, 192, 448), (4, 1, 2, 3, 5, 8)], ids=["prefill", "drafts"])
def test_steps_of_many_sizes_adapt_too(cores, sizes):
    computer = Computer(cores, 0.5, busy=cores // 2)
    computer.run(0, 10, sizes)
    assert computer.run(0, 60, sizes) > 0.85
    computer.busy = 0
    computer.run(0, 3, sizes)
    assert computer.run(0, 60, sizes) > 0.93


@CORES
def test_a_load_that_the_system_does_not_show_is_found_from_step_times(cores):
    computer = Computer(cores, 0.03, visible=False)
    computer.run(2)
    computer.busy = 1
    computer.run(60)
    assert computer.run(300) > 0.75
    computer.busy = 0
    computer.run(300)
    assert computer.run(10) > 0.95


def test_a_load_that_gives_way_costs_little():
    computer = Computer(8, 0.1, busy=6, stall=0)
    computer.seconds = lambda threads: 0.8 / threads
    assert computer.run(600) > 0.95


@pytest.mark.parametrize("busy", [0, 3])
def test_a_model_that_is_mostly_on_a_gpu_keeps_its_speed(busy):
    computer = Computer(8, 0.002, busy=busy, stall=0.01)
    on_cpu = computer.seconds
    computer.seconds = lambda threads: 0.02 + on_cpu(threads)
    assert computer.run(60) > 0.96


def test_fewer_threads_are_found_where_they_are_faster_on_a_quiet_computer():
    computer = Computer(64, 0.1, speed=lambda count: min(count, 24) / (1 + count / 32))
    computer.run(120)
    assert computer.run(120) > 0.85


@pytest.mark.parametrize("gain", [0.5, -0.3], ids=["help", "hinder"])
def test_efficiency_cores_are_used_only_if_they_help(gain):
    computer = Computer(6, 0.1, usual=2, speed=lambda n: min(n, 2) + gain * max(0, n - 2))
    computer.run(90)
    assert computer.counts[0] == 2
    assert computer.run(90) > 0.95


def test_what_ran_while_the_model_was_idle_does_not_slow_the_next_prompt():
    computer = Computer(4, 1.0)
    computer.run(0, 3, (256,))
    computer.busy = 4
    computer.idle(30)
    computer.busy = 0
    computer.run(0, 3, (256,))
    assert set(computer.counts) == {4}


def test_the_next_reply_starts_with_the_threads_that_suit_the_load():
    computer = Computer(4, 0.1, busy=2)
    computer.run(10)
    for busy, threads in [(2, 2), (0, 4)]:
        computer.busy = busy
        computer.idle(30)
        computer.run(0, 4)
        assert computer.counts[-2:] == [threads] * 2


def test_a_count_that_the_user_sets_is_kept():
    computer = Computer(4, 0.03, busy=3)
    computer.tuner.configure(6)
    computer.run(100)
    assert set(computer.counts) == {6}
