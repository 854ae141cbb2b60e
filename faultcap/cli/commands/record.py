"""Record HTTP traffic to a HAR file, through a proxy in front of a server."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

from faultcap.cli.outputs import reserve
from faultcap.errors import Refusal
from faultcap.terminal import print_json, progress, say

if TYPE_CHECKING:
    from faultcap.capture.proxy import RecordingProxy
    from faultcap.capture.tape import Tape

LOOPBACK = {"localhost", "127.0.0.1", "::1"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--to", required=True, metavar="URL", help="the server, such as http://127.0.0.1:8000")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="the HAR file to write")
    parser.add_argument("--port", type=int, default=0, help="where to listen on 127.0.0.1 (default: a free port)")
    parser.add_argument("--keep-secrets", action="store_true", help="write tokens, passwords and cookies as they are")
    parser.add_argument(
        "--keep-host",
        action=argparse.BooleanOptionalAction,
        help="give the server the proxy's address as Host and Origin (default: only a server on this machine)",
    )


def main(args: argparse.Namespace) -> int:
    import asyncio

    from faultcap.capture.har_writing import har_of
    from faultcap.capture.proxy import RecordingProxy
    from faultcap.privacy.recordings import sanitize_recording
    from faultcap.privacy.sanitizer import Sanitizer

    upstream = _server_at(args.to)
    if not 0 <= args.port <= 65535:
        raise Refusal("--port takes a number from 0 to 65535.", code="bad_usage")
    reserve(args.out, [])
    keep_host = upstream.hostname in LOOPBACK if args.keep_host is None else args.keep_host
    proxy = RecordingProxy(upstream, keep_host=keep_host, on_finished=_show)
    # Opened first, so that a path that cannot be written is refused before any work is recorded.
    with open(args.out, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        asyncio.run(_record_until_stopped(proxy, args.port))
        recording = proxy.recording()
        if not args.keep_secrets:
            recording = sanitize_recording(Sanitizer(os.urandom(32), secrets_only=True), recording)
        har = har_of(recording)
        file.truncate(0)
        file.write(har)
    if args.json:
        print_json({"out": str(args.out), "entries": len(recording.exchanges), "dropped": recording.dropped})
    else:
        say(f"Requests written to {args.out}: {len(recording.exchanges)}.")
        if recording.dropped:
            say(f"Left out, because the recording grew too large: {recording.dropped}.")
        say(f"Next: faultcap draft {args.out} --out draft.yaml")
    return 0


def _server_at(given: str) -> SplitResult:
    try:
        url = urlsplit(given)
        url.netloc.encode("idna")
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
        usable = usable and url.path in ("", "/") and not url.query and not url.username
    except ValueError:
        usable = False
    if not usable:
        raise Refusal("--to takes a server's address with no path, such as http://127.0.0.1:8000.", code="bad_usage")
    return url


async def _record_until_stopped(proxy: "RecordingProxy", port: int) -> None:
    import asyncio
    import signal

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with proxy.serving(port) as address:
        progress(f"Recording at {address}, in front of {proxy.upstream}. Press Ctrl-C to write the file.")
        await stop.wait()


def _show(tape: "Tape") -> None:
    # Without the query string, which may hold a token.
    progress(f"{tape.status or '---'} {tape.method} {tape.url.partition('?')[0]} {tape.error}".rstrip())
