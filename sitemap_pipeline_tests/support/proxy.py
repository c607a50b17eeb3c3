"""A loopback HTTP server that answers as a function says, and an S3 proxy built on it."""

import http.client
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes


@contextmanager
def http_server(answer):
    """`answer` takes a Request and returns (status, headers, body), or None to drop the connection."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle_one(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = answer(Request(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body))
            self.close_connection = reply is None
            with suppress(OSError):
                if reply:
                    status, headers, body = reply
                    self.send_response_only(status)
                    for name, value in ({"content-length": len(body)} | headers).items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(body)

        do_GET = do_PUT = do_POST = do_DELETE = do_HEAD = handle_one

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.block_on_close = False
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def forward(request, url):
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        headers = {name: value for name, value in request.headers.items() if name != "expect"}
        connection.request(request.method, request.path, request.body, headers)
        reply = connection.getresponse()
        kept = {name.lower(): value for name, value in reply.getheaders() if name.lower() != "transfer-encoding"}
        return reply.status, kept, reply.read()
