import asyncio


async def until(condition, timeout=30):
    """Wait for a condition without nesting a Qt event loop, as pytest-qt's waits would."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout
    while not condition():
        assert loop.time() < deadline, "the condition never came true"
        await asyncio.sleep(0.002)
