"""Chats until it is killed. For each line of input, a forked child does, to spare the imports."""

import asyncio
import hashlib
import itertools
import json
import os
import signal
import sys
import time

import jinja2.sandbox  # noqa: F401

from inglenook.chats.records import Activity
from inglenook.services import open_services
from tests.support.scripted_app import ScriptedMachine


def tell(*event):
    os.write(1, json.dumps(event).encode() + b"\n")


def answer_to(question):
    """Without repeats, which the engine would draft and so write several times as fast."""
    return hashlib.sha256(question.encode()).hexdigest()


def answer(request):
    question = request.messages[-1].content.split("\n")[-1]
    tell("sent", question)
    return answer_to(question)


async def chat(life, begun):
    machine = ScriptedMachine()
    script = machine.scripts["first"]
    script.reply, script.token_seconds = answer, 0.0005 if life % 7 else 0.03
    async with open_services(machine) as services:
        services.settings.change(write_titles=False)
        chats = services.chats
        listed = chats.all.value
        conversation = await chats.open_chat(listed[0].id) if listed else chats.new("first")
        conversation.activity.listen(
            lambda now: now == Activity("writing") and os.write(begun, b"!")
        )
        for number in itertools.count():
            await conversation.send(f"question {life}.{number}")
            await conversation.finished()
            await chats.save()
            tell("finished", conversation.branch[-1].id, conversation.branch[-1].text)


def main():
    for life, line in enumerate(sys.stdin):
        waiting, begun = os.pipe()
        if not (child := os.fork()):
            try:
                asyncio.run(chat(life, begun))
            finally:
                os._exit(1)
        os.close(begun)
        os.read(waiting, 1)
        time.sleep(float(line))
        os.kill(child, signal.SIGKILL)
        tell("ended", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        os.close(waiting)


if __name__ == "__main__":
    main()
