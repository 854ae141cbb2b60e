"""One principal's cookies.

A workspace has one origin and speaks plain HTTP, so `Domain` and `Secure` are ignored: a target that is configured as
for production still gets its session back.
"""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from faultcap import seam


class Jar:
    def __init__(self, cookies: list[dict[str, Any]], now: Callable[[], datetime] = seam.now) -> None:
        self._now = now
        self._cookies = cookies

    def put(self, name: str, value: str, path: str = "/", expires: float | None = None) -> None:
        self._cookies[:] = [cookie for cookie in self._cookies if (cookie["name"], cookie["path"]) != (name, path)]
        self._cookies.append({"name": name, "value": value, "path": path, "expires": expires})

    def receive(self, set_cookies: Iterable[str], request_path: str) -> None:
        for line in set_cookies:
            (name, value), *rest = (_pair(part) for part in line.split(";"))
            attributes = {key.lower(): text for key, text in rest}
            path = attributes.get("path", "")
            if not path.startswith("/"):
                path = request_path.partition("?")[0].rpartition("/")[0] or "/"
            if name:
                self.put(name, value, path, _expiry(attributes, self._now()))

    def value(self, name: str) -> str | None:
        return next((cookie["value"] for cookie in reversed(self._live()) if cookie["name"] == name), None)

    def header(self, request_path: str, written: Iterable[str]) -> str:
        """The Cookie header. A cookie that the recipe writes out replaces the jar's of that name."""
        explicit = [part.strip() for line in written for part in line.split(";") if part.strip()]
        replaced = {_pair(part)[0] for part in explicit}
        path = request_path.partition("?")[0]
        held = [
            f"{cookie['name']}={cookie['value']}"
            for cookie in sorted(self._live(), key=lambda cookie: -len(cookie["path"]))
            if cookie["name"] not in replaced
            and (path == cookie["path"] or path.startswith(cookie["path"].removesuffix("/") + "/"))
        ]
        return "; ".join(explicit + held)

    def _live(self) -> list[dict[str, Any]]:
        now = self._now().timestamp()
        return [cookie for cookie in self._cookies if cookie["expires"] is None or cookie["expires"] > now]


def _pair(part: str) -> tuple[str, str]:
    name, _, value = part.partition("=")
    return name.strip(), value.strip()


def _expiry(attributes: dict[str, str], now: datetime) -> float | None:
    if re.fullmatch(r"-?[0-9]{1,18}", attributes.get("max-age", "")):
        return now.timestamp() + int(attributes["max-age"])
    try:
        date = parsedate_tz(attributes.get("expires", ""))
        return mktime_tz(date) if date else None
    except (ValueError, OverflowError):
        return None
