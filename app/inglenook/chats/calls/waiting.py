"""Holds the call of an open chat that waits for the user, until some pane gives the answer."""

import asyncio

from inglenook.chats.calls.step import CallStep, Decision


class WaitingCall:
    def __init__(self) -> None:
        self._answers: dict[str, asyncio.Future[Decision]] = {}

    async def ask(self, call: CallStep) -> Decision:
        answer = self._answers[call.id] = asyncio.Future[Decision]()
        try:
            return await answer
        finally:
            if self._answers.get(call.id) is answer:
                del self._answers[call.id]

    def decide(self, call: str, decision: Decision) -> None:
        """Answer for the call with this id. A late answer never applies to the next call."""
        if (answer := self._answers.get(call)) and not answer.done():
            answer.set_result(decision)
