"""A made-up network for links. No name is looked up, and no socket is opened."""

import socket

import httpx2

from inglenook.documents import links

PUBLIC = "11.0.0.1"


class Web:
    def __init__(self, monkeypatch):
        self.pages, self.proxied, self.requests, self.lookups = {}, None, [], []
        self.hosts = {"site.test": [PUBLIC], "other.test": ["11.0.0.2"], "nas.test": ["10.0.0.2"]}
        monkeypatch.setattr(links, "Network", lambda: self)

    def page(self, place, content, kind="text/html", **headers):
        self.pages[place] = 200, content, {"content-type": kind, **headers}

    def redirect(self, place, to, **headers):
        self.pages[place] = 302, b"", {"location": to, **headers}

    def proxy(self, url):
        return self.proxied

    def addresses(self, host):
        self.lookups.append(host)
        if host in self.hosts or ":" in host or host[0].isdigit():
            return self.hosts.get(host, [host])
        raise socket.gaierror

    def transport(self, proxy):
        return httpx2.MockTransport(self._answer)

    def _answer(self, request):
        self.requests.append(request)
        place = request.headers["host"] + request.url.path
        status, content, headers = self.pages.get(place, (404, b"", {}))
        return httpx2.Response(status, content=content, headers=headers)
