"""A remote model on loopback that makes one given call. The small model cannot write code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import Any


@contextmanager
def calling(tool: str, arguments: Mapping[str, str]) -> Iterator[str]:
    """Gives the server's host and port. Its model calls the tool, and then says the result back."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self._send("application/json", json.dumps({"data": [{"id": "scripted"}]}))

        def do_POST(self) -> None:
            last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
            choice: dict[str, Any] = {
                "delta": {"content": last["content"]},
                "finish_reason": "stop",
            }
            if last["role"] != "tool":
                function = {"name": tool, "arguments": json.dumps(arguments)}
                call = {"index": 0, "id": "call", "type": "function", "function": function}
                choice = {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
            events = f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n"
            self._send("text/event-stream", events)

        def _send(self, kind: str, body: str) -> None:
            self.send_response_only(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
