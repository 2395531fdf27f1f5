"""The routes, as a WSGI application."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

from defer_tools_cli.publishing import pages, protocol
from defer_tools_cli.publishing.access import GIT_PATH, Access
from defer_tools_cli.publishing.live import LiveMarketplace
from defer_tools_cli.publishing.packing import PackReader

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
}
_UPLOAD = f"{GIT_PATH}/git-upload-pack"
_RESULT = "application/x-git-upload-pack-result"


@dataclass(frozen=True)
class _Response:
    status: int
    body: bytes | PackReader
    type: str
    headers: dict[str, str] = field(default_factory=dict)


def _text(status: int, text: str, kind: str = "plain", **headers: str) -> _Response:
    return _Response(status, f"{text}\n".encode(errors="replace"), f"text/{kind}; charset=utf-8", headers)


@dataclass(frozen=True)
class App:
    live: LiveMarketplace
    access: Access
    log: Callable[[str], None]

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        method, path = (
            environ["REQUEST_METHOD"],
            environ["PATH_INFO"].encode("latin-1").decode(errors="replace"),
        )
        response = self._answer(method, path, environ)
        self.log(f"{environ['REMOTE_ADDR']} {method} {self.access.redacted(path)[:200]!r} {response.status}")
        headers = _HEADERS | {"Content-Type": response.type} | response.headers
        if isinstance(response.body, bytes):
            headers["Content-Length"] = str(len(response.body))
        start_response(f"{response.status} {HTTPStatus(response.status).phrase}", list(headers.items()))
        if isinstance(response.body, bytes):
            return [] if method == "HEAD" else [response.body]
        # The server sends a wrapped file from its event loop, so a stalled client holds no thread.
        wrapped: Iterable[bytes] = environ["wsgi.file_wrapper"](response.body)
        return wrapped

    def _answer(self, method: str, path: str, environ: WSGIEnvironment) -> _Response:
        authority = environ.get("HTTP_HOST", "")
        service = parse_qs(environ.get("QUERY_STRING", "")).get("service")
        if not self.access.allows_host(authority):
            return _text(
                403, "This server does not answer to that host name. Behind a proxy, give --public-url."
            )
        if path != "/healthz" and not self.access.allows(environ.get("HTTP_AUTHORIZATION", "")):
            challenge = {"WWW-Authenticate": 'Basic realm="dtm", charset="UTF-8"'}
            return _text(401, "Give the token as the password, with any user name.", **challenge)
        if path.endswith("/git-receive-pack") or service == ["git-receive-pack"]:
            return _text(403, "This marketplace is read-only.")
        if method not in (("POST",) if path == _UPLOAD else ("GET", "HEAD")):
            return _text(
                405, "That method is not allowed here.", Allow="POST" if path == _UPLOAD else "GET, HEAD"
            )
        if path == _UPLOAD:
            return self._upload_pack(environ)
        if path == f"{GIT_PATH}/info/refs":
            if service != ["git-upload-pack"]:
                return _text(400, "Only git's smart HTTP is served.")
            return _Response(
                200, protocol.advertisement(self.live.offer()), "application/x-git-upload-pack-advertisement"
            )
        return self._page(path, authority)

    def _upload_pack(self, environ: WSGIEnvironment) -> _Response:
        body = environ["wsgi.input"].read(protocol.MAX_BODY_BYTES)
        # git sends this first, to see whether a large request would be let in.
        if body == protocol.FLUSH:
            return _Response(200, b"", _RESULT)
        try:
            request = protocol.read_request(body, environ.get("HTTP_CONTENT_ENCODING", "").lower())
        except protocol.BadRequestError as error:
            return _text(error.status, str(error))
        pack = self.live.pack_of(request.commit)
        if not pack:
            return _text(410, "That snapshot is gone. Fetch again.")
        if not request.is_done:
            return _Response(200, request.interim_answer, _RESULT)
        return _Response(200, PackReader(pack, request.before_pack), _RESULT)

    def _page(self, path: str, authority: str) -> _Response:
        state = self.live.state
        if path == "/healthz":
            return (
                _text(200, "ok") if state.is_healthy else _text(503, "New snapshots fail. The log says why.")
            )
        if path == "/":
            return _text(200, pages.catalog_page(state, self.access, authority), "html")
        if path in pages.ASSETS:
            return _Response(200, pages.asset(path), f"{pages.ASSETS[path]}; charset=utf-8")
        for listing in state.snapshot.listings:
            if path == f"/plugins/{listing.summary.name}":
                return _text(200, pages.plugin_page(state, self.access, authority, listing), "html")
        return _text(404, "There is nothing at this address.")
