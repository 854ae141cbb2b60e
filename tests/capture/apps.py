"""One small shop, as WSGI and as ASGI, each behind the capture middleware."""

import json
import os

from faultcap_capture import asgi, wsgi

SESSION = "5e55i0n-c00kie-0f-ann"


def answer(path, body, reporter):
    if path == "/login":
        return 200, [("Set-Cookie", f"session={SESSION}; HttpOnly")], b"{}"
    if path == "/crash":
        raise LookupError(f"no cart in {SESSION}")
    if path == "/counts":
        return 200, [], json.dumps({"sent": reporter.sent, "dropped": reporter.dropped}).encode()
    return (503 if path.startswith("/fail") else 200), [], body


def options():
    return {"url": os.environ["STORE"], "token": os.environ["TOKEN"], "queue": 3, "pause": 0.02, "timeout": 120}


def wsgi_app():
    def app(environ, start_response):
        status, headers, body = answer(environ["PATH_INFO"], environ["wsgi.input"].read(), captured.reporter)
        start_response(f"{status} Status", headers)
        return iter([body[:1], body[1:]])

    captured = wsgi.Capture(app, **options())
    return captured


def asgi_app():
    async def app(scope, receive, send):
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message["body"], message["more_body"]
        status, headers, body = answer(scope["path"], body, captured.reporter)
        encoded = [(name.encode(), value.encode()) for name, value in headers]
        await send({"type": "http.response.start", "status": status, "headers": encoded})
        await send({"type": "http.response.body", "body": body})

    captured = asgi.Capture(app, **options())
    return captured
