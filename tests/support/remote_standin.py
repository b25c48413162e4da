"""An OpenAI-compatible server on loopback that misbehaves as it is told."""

import asyncio
import json
import re
from contextlib import asynccontextmanager, suppress

HOLD = object()
"""Put this among an answer's parts to send nothing more until the client disconnects."""
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"
DONE = b"data: [DONE]\r\n\r\n"


def chunk(finish=None, usage=None, **delta):
    data = {"choices": [{"delta": delta, "finish_reason": finish}], "usage": usage}
    return f"data: {json.dumps(data, ensure_ascii=False)}\r\n\r\n".encode()


def status(code, body="", header="X-None: none"):
    data = (body if isinstance(body, str) else json.dumps(body)).encode()
    return [f"HTTP/1.1 {code} X\r\n{header}\r\nContent-Length: {len(data)}\r\n\r\n".encode(), data]


FINE = [STREAM, chunk(content="Fine"), chunk("stop"), DONE]


class Standin:
    def __init__(self):
        self.answers = []
        """The responses to the next completion requests, in order. Each is a list of bytes."""
        self.listing = status(200, {"data": [{"id": "big/model", "meta": {"n_ctx": 4096}}]})
        self.heads, self.bodies = [], []
        self.hang_ups = 0
        self.writers = []

    async def _answer(self, reader, writer):
        self.writers.append(writer)
        with suppress(OSError, asyncio.IncompleteReadError):
            self.heads.append(head := (await reader.readuntil(b"\r\n\r\n")).decode())
            parts = self.listing
            if length := re.search(r"(?i)content-length: (\d+)", head):
                self.bodies.append(json.loads(await reader.readexactly(int(length[1]))))
                parts = self.answers.pop(0) if self.answers else FINE
            for part in parts:
                if part is HOLD:
                    await reader.read()
                    self.hang_ups += 1
                else:
                    writer.write(part)
                    await asyncio.sleep(0.001)
        writer.close()


@asynccontextmanager
async def standing_in():
    standin = Standin()
    async with await asyncio.start_server(standin._answer, "127.0.0.1", 0) as standin.server:
        standin.host = f"127.0.0.1:{standin.server.sockets[0].getsockname()[1]}"
        standin.address = f"http://{standin.host}/v1"
        try:
            yield standin
        finally:
            # A client may leave before an answer's last part, and the test's loop then ends.
            for writer in standin.writers:
                writer.close()
