"""A server whose builds are the wrong answers that a draft must not take for a fix. Its flavour is the build's name."""

import gzip
import os
import socket
import struct
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

FLAVOUR = os.environ["FLAVOUR"]
WHOLE = b"row\n" * 500


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        known = "sid=" in self.headers.get("Cookie", "")
        form = f'<html><input name=t value="{os.urandom(9).hex()}"><input name=p type=PASSWORD>'.encode()
        if self.path in ("/health", "/enter"):
            self.answer(200, b"", {"Set-Cookie": "sid=" + os.urandom(8).hex()})
        elif self.path == "/in" or FLAVOUR == "form" or (known and FLAVOUR == "forgotten"):
            self.answer(200, form)
        elif FLAVOUR == "json":
            self.answer(200, b'{"user": null, "request": "%s"}' % os.urandom(12).hex().encode())
        elif not known:
            self.answer(302, b"", {"Location": "/in?next=" + self.path})
        elif FLAVOUR in ("short", "reset"):
            self.answer(200, WHOLE[:9], {"Content-Length": 2000} if FLAVOUR == "short" else {})
            if FLAVOUR == "reset":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                os.close(self.connection.detach())
        elif FLAVOUR == "chunks":
            self.answer(200, b"4\r\nrow\n\r\n", {"Transfer-Encoding": "chunked"})
        elif FLAVOUR == "gzip":
            self.answer(200, gzip.compress(WHOLE)[:20], {"Content-Encoding": "gzip", "Content-Length": 20})
        else:
            self.answer(200, WHOLE if self.path == "/export" else form + b"<input name=old type=password>")

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
