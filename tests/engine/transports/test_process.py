import functools
import subprocess
import sys
import time

import psutil
import pytest
from msgspec.structs import replace

from inglenook_engine import Connector, Text
from inglenook_engine.errors import CrashError
from inglenook_engine.transports.process import HelperProcess
from tests.support.scripted import Script, asking
from tests.support.waiting import until


async def test_a_crash_keeps_the_text_names_the_cause_and_allows_a_restart(script):
    async with script.connector("process") as connector:
        generation = await connector.submit(asking("crash"))
        with pytest.raises(CrashError, match=r"GGML_ASSERT\(scripted\) failed \(Aborted"):
            await generation.result()
        assert [event.answer async for event in generation if isinstance(event, Text)] == ["H", "e"]
        assert connector.status.metrics.value.engine_starts == 1

        await connector.start()
        assert (await (await connector.submit(asking("say:back"))).result()).text == "back"


async def test_a_helper_that_is_killed_is_reported(script):
    before = set(psutil.Process().children())
    script.token_seconds = 0.001
    async with script.connector("process") as connector:
        generation = await connector.submit(asking("forever"))
        (helper,) = set(psutil.Process().children()) - before
        helper.kill()
        with pytest.raises(CrashError, match="killed"):
            await generation.result()


class Unreadable:
    def __reduce__(self):
        return int, ("a record from a newer version",)


def load_something_unreadable(progress):
    model = Script()(progress)
    model.info = replace(model.info, notes=(Unreadable(),))
    return model


async def test_a_report_that_cannot_be_read_ends_the_helper():
    connector = Connector(functools.partial(HelperProcess, load_something_unreadable))
    with pytest.raises(CrashError, match="newer version"):
        await connector.start()


def never(_):
    time.sleep(1000)


@pytest.mark.parametrize("reply", ["'a'", "never"], ids=["writing", "stuck"])
async def test_helpers_go_when_the_app_is_killed(reply):
    program = f"""
import asyncio
from tests.engine.transports.test_process import never
from tests.support.scripted import Script, asking

async def main():
    async with Script(reply={reply}, token_seconds=0.01).connector("process") as model:
        await model.submit(asking("forever"))
        await asyncio.sleep(0.2)
        print(flush=True)
        await asyncio.sleep(100)

asyncio.run(main())
"""
    with psutil.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as app:
        app.stdout.readline()
        (helper,) = app.children()
        app.kill()

    def gone():
        try:
            return helper.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await until(gone, timeout=5)
