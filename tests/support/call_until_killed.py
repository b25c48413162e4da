"""Prints a new chat's id, allows its call to a server, and kills itself while the call runs."""

import asyncio
import os
import signal

from inglenook.chats.records import ChatSettings
from inglenook.services import open_services
from tests.support.mcp_servers import STANDIN
from tests.support.scripted_app import ScriptedMachine
from tests.support.waiting import until


async def main():
    async with open_services(ScriptedMachine()) as services:
        await services.tools.servers.put("box", STANDIN)
        chat = services.chats.new("first", ChatSettings(tools=("box",)))
        print(chat.id, flush=True)
        await chat.send('call:box__hang {"text": "zanzibar"}')
        await until(lambda: services.chats.asking.value)
        chat.waiting_call.decide(chat.branch[-1].calls[0].id, "always")
        await until(lambda: "hanging" in services.tools.statuses.value["box"].error_output)
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


if __name__ == "__main__":
    asyncio.run(main())
