"""A website on loopback, whose pages can be dead, redirected, marked, slow or endless."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HTML = {"Content-Type": "text/html"}
GOOD = (200, HTML, b"<html><head><title>A page</title></head><body>Hello</body></html>")
DEAD = (404, HTML, b"Not found")


def page(head, **headers):
    body = f"<html><head>{head}</head><body>Hello</body></html>".encode()
    return 200, HTML | {name.replace("_", "-"): value for name, value in headers.items()}, body


def redirect(target, status=301):
    return status, {"Location": target}, b""


def robots(text):
    return 200, {"Content-Type": "text/plain"}, text.encode()


def slow(stream):
    """Never ends its headers, and is never silent for long."""
    stream.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
    while True:
        stream.write(b"a")
        time.sleep(0.05)


def endless(stream):
    stream.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<html><body>")
    while True:
        stream.write(b"<p>" + b"more " * 20_000)


class Website:
    """`pages` gives a path's (status, headers, body), or a function that writes its whole answer."""

    def __init__(self):
        self.pages = {"/robots.txt": robots("")}
        self.otherwise = DEAD
        self.requests = []
        """The path, the headers and the time of each."""
        self.address = None

    def has(self, paths, answer=GOOD):
        self.pages |= dict.fromkeys(paths, answer)
        return self

    def checks(self, **options):
        return {"sample": 10, "before_publishing": True, "connect_to": self.address} | options

    def take_paths(self):
        """The pages that were requested since the last call."""
        requests, self.requests = self.requests, []
        return [path for path, _, _ in requests if path != "/robots.txt"]


@contextmanager
def website():
    site = Website()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append((self.path, self.headers, time.monotonic()))
            answer = site.pages.get(self.path, site.otherwise)
            with suppress(OSError):
                if callable(answer):
                    answer(self.wfile)
                    return
                status, headers, body = answer
                self.send_response_only(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    # A port that ends in 443 is spoken to in TLS.
    while server.server_port % 1000 == 443:
        server.server_close()
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    site.address = f"127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield site
    finally:
        server.shutdown()
        server.server_close()
