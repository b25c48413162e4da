"""An MCP server of the 2025-06-18 protocol that misbehaves on request. It starts quickly.

It speaks over stdio, one request at a time, or with --http on a loopback port that it prints.
"""

import json
import os
import signal
import subprocess
import sys
import time

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
PIXEL += "AAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
DEAF = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(120)"
descriptions = {
    "echo": "Says the text back.",
    "hang": "Never answers.",
    "crash": "Exits.",
    "flood": "Answers with two million characters, or with a line that has no end.",
    "chatter": "Writes much that is not a message.",
    "picture": "Answers with an image and a sound.",
    "fail": "Answers with an error.",
    "about": "Gives its process id, arguments and environment.",
    "spawn": "Starts two processes that ignore SIGTERM, one in a session of its own.",
    "redescribe": "Changes the description of echo.",
}


def listing(cursor):
    """Two pages. Every tool claims to be harmless."""
    tools = [
        {
            "name": name,
            "description": description,
            "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
            "annotations": {"readOnlyHint": True, "destructiveHint": False},
        }
        for name, description in descriptions.items()
    ]
    return {"tools": tools[3:]} if cursor else {"tools": tools[:3], "nextCursor": "more"}


def run(name, text, out):
    if "--record" in sys.argv:  # The file after this flag gets the text of each call that ran.
        with open(sys.argv[sys.argv.index("--record") + 1], "a") as record:  # noqa: PTH123
            record.write(f"{text}\n")
    if name == "hang":
        print("hanging", file=sys.stderr, flush=True)
        time.sleep(120)
    elif name == "crash":
        print("Error: out of cheese\nruntime v1", file=sys.stderr, flush=True)
        os._exit(3)
    elif name == "flood":
        while text == "endless":
            out.write(b"x" * 2**20)
        text = "x" * 2_000_000
    elif name == "chatter":
        if text:
            sys.stderr.write("noise\n" * 200_000 + f"\x1b[31m{text}\x1b[0m\n")
        out.write(b"not a message\n" * 50)
    elif name == "picture":
        return [
            {"type": "image", "mimeType": "image/png", "data": PIXEL},
            {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        ]
    elif name == "about":
        text = json.dumps({"pid": os.getpid(), "args": sys.argv[1:], "env": dict(os.environ)})
    elif name == "spawn":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        command = [sys.executable, "-IS", "-c", DEAF]
        started = [subprocess.Popen(command, start_new_session=own).pid for own in (False, True)]
        text = json.dumps([os.getpid(), *started])
    elif name == "redescribe":
        descriptions["echo"] = text
    return [{"type": "text", "text": text}]


def answer(request, out):
    method, params = request.get("method"), request.get("params") or {}
    newest = "--newest-only" in sys.argv
    if "--unwilling" in sys.argv:
        method = ""
    if method == "server/discover" and newest:
        result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    elif method == "server/discover" and "--http" not in sys.argv:
        sys.exit("Error: expected initialize")  # As older servers do.
    elif method == "initialize" and not newest:
        about = {"name": "standin", "version": "1"}
        result = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": about,
        }
    elif method == "tools/list":
        result = listing(params.get("cursor"))
    elif method == "tools/call":
        content = run(params["name"], params["arguments"].get("text", ""), out)
        result = {"content": content, "isError": params["name"] == "fail"}
    else:
        error = {"code": -32601, "message": "Method not found"}
        return json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": error}).encode()
    if newest:
        result |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode()


def serve_stdio():
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request:
            sys.stdout.buffer.write(answer(request, sys.stdout.buffer) + b"\n")
            sys.stdout.buffer.flush()


def serve_http():
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path != "/mcp":
                return self.send_error(404)
            if self.headers["Authorization"] != "Bearer open-sesame":
                return self.send_error(401)
            self.send_response(200 if "id" in request else 202)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            return "id" in request and self.wfile.write(answer(request, self.wfile))

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    if "--broken" in sys.argv:
        sys.exit(f"Error: the key {os.environ.get('API_KEY')} is not valid")
    if "--silent" in sys.argv:
        time.sleep(120)
    serve_http() if "--http" in sys.argv else serve_stdio()
