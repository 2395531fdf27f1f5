"""Web requests on a company's network: with the system's certificates, and through its proxy."""

import ipaddress
import os
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.request import getproxies, proxy_bypass

import httpx
import socksio
import truststore


def web_client(seconds: float, check: Callable[[httpx.Request], None] = lambda request: None) -> httpx.Client:
    """An HTTP client with a timeout of `seconds`. `check` sees each request, redirects too, and may raise."""
    return httpx.Client(
        transport=_Router(), timeout=seconds, follow_redirects=True, event_hooks={"request": [check]}
    )


def proxy_for(url: httpx.URL, proxies: Mapping[str, str]) -> str | None:
    """The proxy to use for `url`, or None to connect directly. `proxies` is as from `getproxies`."""
    # httpx's own choice fails on IPv6 and on ranges in NO_PROXY.
    proxy = proxies.get(url.scheme) or proxies.get("all")
    exceptions = proxies.get("no", "").replace(",", " ").split()
    if not proxy or any(_covers(exception.lower(), url) for exception in exceptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(exception: str, url: httpx.URL) -> bool:
    """Whether `exception`, one item of NO_PROXY, matches `url`."""
    port = url.port or (443 if url.scheme == "https" else 80)
    name = exception.rpartition("://")[2]
    with suppress(ValueError):
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(name.strip("[]"), strict=False)
    name = name.removesuffix(f":{port}").strip("[]").lstrip("*.")
    return exception == "*" or url.host == name or url.host.endswith(f".{name}")


class _Router(httpx.BaseTransport):
    """A transport that chooses the proxy for each request, since a redirect may change the host."""

    def __init__(self) -> None:
        self._transports: dict[str | None, httpx.HTTPTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        proxy = proxy_for(request.url, getproxies())
        # macOS and Windows keep exceptions in their own settings too.
        if proxy and proxy_bypass(request.url.host):
            proxy = None
        if proxy not in self._transports:
            try:
                self._transports[proxy] = httpx.HTTPTransport(verify=_certificates(), proxy=proxy)
            except (ValueError, httpx.InvalidURL) as error:
                # Not the error's own text, which would show the proxy's password.
                raise httpx.ProxyError(
                    "the proxy's address is not a valid http, https or socks5 URL"
                ) from error
        try:
            return self._transports[proxy].handle_request(request)
        except socksio.SOCKSError as error:
            raise httpx.ProxyError("the proxy does not speak SOCKS 5") from error

    def close(self) -> None:
        for transport in self._transports.values():
            transport.close()


def _certificates() -> ssl.SSLContext:
    """A TLS context that trusts SSL_CERT_FILE if that is set, else the system's certificates."""
    if os.environ.get("SSL_CERT_FILE"):
        return ssl.create_default_context()
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
