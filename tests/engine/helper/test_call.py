import asyncio
import os
import time
from functools import partial

import psutil
import pytest

from inglenook_engine.errors import CrashError, InglenookError, ModelFileError
from inglenook_engine.helper.call import run_in_helper
from tests.support.waiting import until


class AppError(InglenookError):
    """A kind of error that the engine does not know."""


def count_then(finish, send):
    for number in range(3):
        send(number)
    return finish()


def fail(error):
    raise error


def report_and_hang(send):
    send(os.getpid())
    time.sleep(1000)


async def test_a_function_runs_in_a_child_process_and_its_result_comes_back():
    assert await run_in_helper("The test", os.getppid) == os.getpid()


@pytest.mark.parametrize(
    ("finish", "kind", "message"),
    [
        (partial(fail, ModelFileError("It is empty.")), ModelFileError, "It is empty."),
        (partial(fail, AppError("The disk is full.")), InglenookError, "The disk is full."),
        (partial(fail, KeyError(7)), CrashError, "The test crashed: KeyError: 7."),
        (partial(os._exit, 3), CrashError, "The test crashed: exit status 3."),
    ],
)
async def test_an_error_is_raised_in_the_parent_after_every_update(finish, kind, message):
    updates = []
    with pytest.raises(InglenookError) as raised:
        await run_in_helper("The test", partial(count_then, finish), updates.append)
    assert (type(raised.value), str(raised.value), updates) == (kind, message, [0, 1, 2])


async def test_cancelling_ends_the_process():
    ids = []
    running = asyncio.ensure_future(run_in_helper("The test", report_and_hang, ids.append))
    await until(lambda: ids)
    running.cancel()
    await asyncio.wait([running])
    assert not psutil.pid_exists(ids[0])


async def test_a_process_that_outlasts_its_timeout_is_killed():
    with pytest.raises(CrashError, match="killed"):
        await run_in_helper("The test", partial(time.sleep, 1000), timeout=0.05)
