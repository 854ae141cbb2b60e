"""Ordinary outbound requests. The runner and the gateway, which need exact sockets, do not use this."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.util import make_headers, parse_url


class NoAnswer(OSError):
    """The server could not be reached, or broke off its answer."""


@contextmanager
def request(
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: bytes | None = None,
    *,
    timeout: float,
    direct: bool = False,
) -> Iterator[urllib3.BaseHTTPResponse]:
    """Send it once, and give the answer with its body unread. Unless it is `direct`, the proxy variables apply.

    No redirect is followed, since that would hand a token or a signature to another host.
    """
    try:
        with (
            urllib3.PoolManager() if direct else _pool_for(url) as pool,
            pool.request(
                method,
                url,
                body,
                headers=headers,
                timeout=timeout,
                retries=False,
                redirect=False,
                preload_content=False,
            ) as answer,
        ):
            yield answer
    except urllib3.exceptions.HTTPError as error:
        raise NoAnswer(str(error.__cause__ or error)) from None


def _pool_for(url: str) -> urllib3.PoolManager:
    address = parse_url(url)
    proxy = getproxies().get(address.scheme or "")
    if not proxy or proxy_bypass(address.netloc or ""):
        return urllib3.PoolManager()
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    credentials = parse_url(proxy).auth
    return urllib3.ProxyManager(
        proxy, proxy_headers=make_headers(proxy_basic_auth=credentials and unquote(credentials))
    )
