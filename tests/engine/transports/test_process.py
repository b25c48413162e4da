import functools
import sys
import time
from pathlib import Path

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


def begin_reply(marker, stuck, _):
    Path(marker).touch()
    if stuck:
        time.sleep(1000)
    return "a"


@pytest.mark.parametrize("stuck", [False, True], ids=["writing", "stuck"])
async def test_helpers_go_when_the_app_is_killed(stuck, tmp_path):
    marker = tmp_path / "begun"
    program = f"""
import asyncio, functools
from tests.engine.transports.test_process import begin_reply
from tests.support.scripted import Script, asking

async def main():
    reply = functools.partial(begin_reply, {str(marker)!r}, {stuck})
    async with Script(reply=reply, token_seconds=0.01).connector("process") as model:
        await (await model.submit(asking("forever"))).result()

asyncio.run(main())
"""
    with psutil.Popen([sys.executable, "-c", program]) as app:
        try:
            await until(marker.exists)
            (helper,) = app.children()
        finally:
            app.kill()

    def gone():
        try:
            return helper.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await until(gone)
