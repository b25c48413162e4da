"""Hugging Face on loopback, with the ways in which it and a network go wrong."""

import contextlib
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

PAGE = 2
TOKEN = "hf_accepted"


class HubStandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}
        self.listed_sizes = {}
        """By repository and path, for files that stand for larger ones."""
        self.gated = set()
        self.ignores_range = False
        self.faults = []
        """Each download of weights uses up one: a status, "page", "cut", "stall" or "wrong"."""
        self.listing_faults = []
        self.requests = []
        """Path, Range and Authorization."""
        self.released = threading.Event()

    def downloads(self):
        """The Range of each request for weights, but for those that ask only for a header."""
        return [span for path, span, _ in self.requests if is_download(path, span)]

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""


def is_large(path):
    return path.lower().endswith((".gguf", ".safetensors"))


def is_download(path, span):
    return path.startswith("/cdn/") and is_large(path) and (span or "-").endswith("-")


def entry(path, content, hidden):
    git = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
    listed = {"type": "file", "path": path, "size": len(content), "oid": git}
    if is_large(path):
        listed["lfs"] = {"oid": "*" * 64 if hidden else hashlib.sha256(content).hexdigest()}
    return listed


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        path, query = unquote(url.path), parse_qs(url.query)
        hub.requests.append((path, self.headers["Range"], self.headers["Authorization"]))
        if path.startswith("/api/") and hub.listing_faults:
            return self.refuse(hub.listing_faults.pop(0))
        if path == "/api/models":
            found = [repo for repo in hub.repos if query["search"][0].lower() in repo.lower()]
            hits = [{"id": repo, "downloads": 1234, "gated": False} for repo in found]
            hits = [hit | {"gated": "manual"} if hit["id"] in hub.gated else hit for hit in hits]
            sent = ["id", *query.get("expand", ["downloads"])]
            hits = [{field: hit[field] for field in sent if field in hit} for hit in hits]
            return self.send(200, json.dumps(hits).encode())
        route = re.fullmatch(r"(/api/models|/cdn)?/([^/]+/[^/]+)/(?:tree|resolve)/main/?(.*)", path)
        if not route or route[2] not in hub.repos:
            status = 404 if self.headers["Authorization"] else 401
            return self.send(status, b"", {"X-Error-Code": "RepoNotFound"})
        where, repo, file = route.groups()
        barred = repo in hub.gated and self.headers["Authorization"] != f"Bearer {TOKEN}"
        if where == "/api/models":
            return self.listing(repo, int(query.get("cursor", [0])[0]), barred)
        if barred:
            return self.send(401, b"", {"X-Error-Code": "GatedRepo"})
        if file not in hub.repos[repo]:
            return self.send(404, b"", {"X-Error-Code": "EntryNotFound"})
        if not where:
            return self.send(302, b"", {"Location": f"/cdn{url.path}"})
        return self.file(path, hub.repos[repo][file])

    def listing(self, repo, cursor, hidden):
        files = list(self.server.repos[repo].items())
        following = f"{self.server.url}/api/models/{repo}/tree/main?cursor={cursor + PAGE}"
        links = {"Link": f'<{following}>; rel="next"'} if files[cursor + PAGE :] else {}
        page = [entry(path, content, hidden) for path, content in files[cursor : cursor + PAGE]]
        for listed in page:
            listed["size"] = self.server.listed_sizes.get((repo, listed["path"]), listed["size"])
        self.send(200, json.dumps(page).encode(), links)

    def file(self, path, content):
        hub, span = self.server, self.headers["Range"]
        fault = hub.faults.pop(0) if hub.faults and is_download(path, span) else None
        if isinstance(fault, int) or fault == "page":
            return self.refuse(fault)
        status, headers = 200, {}
        if span and not hub.ignores_range:
            first, last = span.removeprefix("bytes=").split("-")
            part = content[int(first) : int(last or len(content)) + 1]
            end = int(first) + len(part) - 1
            status, headers = 206, {"Content-Range": f"bytes {first}-{end}/{len(content)}"}
            content = part
        return self.send(status, content, headers, fault)

    def refuse(self, fault):
        if fault == "page":
            return self.send(200, b"<html>Sign in to use this network</html>")
        status, wait = fault if isinstance(fault, tuple) else (fault, 0)
        return self.send(status, b"", {"Retry-After": str(wait)})

    def send(self, status, body, headers=None, fault=None):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            getattr(self, f"fault_{fault}", self.wfile.write)(body)

    def fault_cut(self, body):
        self.wfile.write(body[: len(body) // 2])

    def fault_stall(self, body):
        self.fault_cut(body)
        self.server.released.wait(60)
        self.wfile.write(body[len(body) // 2 :])

    def fault_wrong(self, body):
        self.wfile.write(body[:-1] + bytes([body[-1] ^ 1]))


@pytest.fixture
def hub(monkeypatch, tmp_path):
    from huggingface_hub import constants

    from inglenook import keys

    server = HubStandIn()
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HF_TOKEN_PATH", str(tmp_path / "no token"))
    for variable in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no token"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(keys, "_until_exit", {})
    monkeypatch.setattr("inglenook.models.hub.client.WAITS", (0.01,) * 3)
    yield server
    server.released.set()
    server.shutdown()
    server.server_close()
    thread.join()
