"""Loopback stand-ins for services that fail, hang or differ from the real servers that the tests can start."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class StandIn(ThreadingHTTPServer):
    """Answers by `self.answer(request, body)`, or not at all while `trouble` is "hang"."""

    trouble = None

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.closing = f"http://127.0.0.1:{self.server_port}", threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def respond(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.trouble == "hang":
            self.server.closing.wait()
        status, body = (503, b"") if self.server.trouble == "hang" else self.server.answer(self, sent)
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = respond

    def log_message(self, *_):
        pass


class Provider(StandIn):
    """An OpenID Connect provider that gives one fixed answer to everything."""

    fixed = (503, b"")

    def answer(self, request, body):
        return self.fixed


class S3(StandIn):
    """One bucket of a store that, like Backblaze B2 or an older MinIO, knows no checksum headers."""

    def __init__(self):
        super().__init__()
        self.objects = {}

    def answer(self, request, body):
        key = urlsplit(request.path).path.strip("/").partition("/")[2]
        if self.trouble:
            return self.error(self.trouble, {404: "NoSuchBucket", 403: "AccessDenied", 503: "SlowDown"}[self.trouble])
        if any("checksum" in name.lower() for name in request.headers):
            return self.error(400, "InvalidArgument")
        if request.command == "PUT":
            self.objects[key] = body
            return 200, b""
        if request.command == "DELETE":
            self.objects.pop(key, None)
            return 204, b""
        if not key:
            return 200, b"<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"
        return (200, self.objects[key]) if key in self.objects else self.error(404, "NoSuchKey")

    def error(self, status, code):
        return status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
