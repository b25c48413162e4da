"""Runs the engine one step at a time on the test's own thread, with no worker or connector."""

import itertools
from collections import defaultdict

from inglenook_engine.engine import Engine
from inglenook_engine.events import Finished, Text
from inglenook_engine.options import LiveSettings
from inglenook_engine.protocol import Submit


class Stepper:
    def __init__(self, loader, disk_cache=None, **settings):
        self.load_progress = []
        self.model = loader(lambda fraction: self.load_progress.append(fraction) or True)
        self.engine = Engine(self.model, disk_cache)
        self.engine.configure(LiveSettings(**settings))
        self.events = defaultdict(list)
        self._tickets = itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.engine.drop_requests()
        self.engine.close(save=True)
        self.model.close()

    def add(self, request, prefill_only=False):
        ticket = next(self._tickets)
        self.engine.add(Submit(ticket, request, 0.0, prefill_only))
        return ticket

    def step(self, times=1):
        for _ in range(times):
            self.engine.admit()
            self.engine.step()
            for report in self.engine.take_reports():
                self.events[report.ticket].append(report.event)

    def finish(self):
        for _ in range(20_000):
            self.step()
            if not self.engine.busy:
                return
        raise AssertionError("the engine makes no progress")

    def text(self, ticket):
        return "".join(event.answer for event in self.events[ticket] if isinstance(event, Text))

    def run(self, request):
        """The reply's text, and its Started event."""
        ticket = self.add(request)
        self.finish()
        assert isinstance(self.events[ticket][-1], Finished), self.events[ticket][-1]
        return self.text(ticket), self.events[ticket][0]
