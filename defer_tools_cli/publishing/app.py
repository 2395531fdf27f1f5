"""The routes, as a WSGI application."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from urllib.parse import parse_qs, quote
from wsgiref.types import StartResponse, WSGIEnvironment

from defer_tools_cli.publishing.access import GIT_PATH, Access
from defer_tools_cli.publishing.live import LiveMarketplace
from defer_tools_cli.publishing.site.pages import CONTENT_POLICY, WAS_REMOVED, Site, error_page
from defer_tools_cli.publishing.site.plugin_files import plugin_path
from defer_tools_cli.reporting import near_miss

MAX_BODY_BYTES = 2**20
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": f"{CONTENT_POLICY}; frame-ancestors 'none'",
}
_UPLOAD = f"{GIT_PATH}/git-upload-pack"
_RESULT = "application/x-git-upload-pack-result"


@dataclass(frozen=True)
class _Response:
    status: int
    body: bytes | Iterator[bytes]
    type: str
    headers: dict[str, str] = field(default_factory=dict)


def _text(status: int, text: str, **headers: str) -> _Response:
    """A plain-text response."""
    return _Response(status, f"{text}\n".encode(errors="replace"), "text/plain; charset=utf-8", headers)


def _refusal(
    status: int, environ: WSGIEnvironment, title: str, advice: str, links: dict[str, str]
) -> _Response:
    """An error response: a page for a browser, or one line for git, which prints it."""
    if "text/html" not in environ.get("HTTP_ACCEPT", ""):
        return _text(status, f"{title}. {advice}")
    page = error_page(title, advice, links)
    return _Response(status, page.body, page.type)


def _resumed(first: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
    """Like `itertools.chain`, but the server can close it when the client goes."""
    yield first
    yield from rest


@dataclass(frozen=True)
class App:
    live: LiveMarketplace
    access: Access
    log: Callable[[str], None]

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        method = environ["REQUEST_METHOD"]
        path = environ["PATH_INFO"].encode("latin-1").decode(errors="replace")
        response = self._answer(method, path, environ)
        self.log(f"{environ['REMOTE_ADDR']} {method} {self.access.redacted(path)[:200]!r} {response.status}")
        headers = _HEADERS | {"Content-Type": response.type} | response.headers
        if isinstance(response.body, bytes):
            headers["Content-Length"] = str(len(response.body))
        start_response(f"{response.status} {HTTPStatus(response.status).phrase}", list(headers.items()))
        if isinstance(response.body, bytes):
            return [] if method == "HEAD" else [response.body]
        return response.body

    def _answer(self, method: str, path: str, environ: WSGIEnvironment) -> _Response:
        """Check a request's host, token and method, and route it."""
        authority = environ.get("HTTP_HOST", "")
        service = parse_qs(environ.get("QUERY_STRING", "")).get("service")
        if not self.access.allows_host(authority):
            return _text(
                403, "This server does not answer to that host name. Behind a proxy, give --public-url."
            )
        authorization = environ.get("HTTP_AUTHORIZATION", "")
        if path != "/healthz" and not self.access.allows(authorization):
            challenge = {"WWW-Authenticate": 'Basic realm="dtm", charset="UTF-8"'}
            title = "That token is wrong" if authorization else "This marketplace needs a token"
            advice = "Give the token as the password, with any user name. The marketplace's owner has it."
            return replace(_refusal(401, environ, title, advice, {"": "Try again"}), headers=challenge)
        if path.endswith("/git-receive-pack") or service == ["git-receive-pack"]:
            return _text(403, "This marketplace is read-only.")
        methods = ["POST"] if path == _UPLOAD else ["GET", "HEAD"]
        if method not in methods:
            return _text(405, "That method is not allowed here.", Allow=", ".join(methods))
        if path == _UPLOAD:
            return self._upload_pack(environ)
        if path == f"{GIT_PATH}/info/refs":
            if service != ["git-upload-pack"]:
                return _text(400, "Only git's smart HTTP is served.")
            advertisement = self.live.advertise().advertisement
            return _Response(200, advertisement, "application/x-git-upload-pack-advertisement")
        return self._page(path, environ)

    def _upload_pack(self, environ: WSGIEnvironment) -> _Response:
        """Answer git's request for the pack of a snapshot."""
        body = environ["wsgi.input"].read(MAX_BODY_BYTES)
        encoding = environ.get("HTTP_CONTENT_ENCODING", "").lower()
        if encoding in ("gzip", "x-gzip"):
            try:
                body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
            except (OSError, EOFError, zlib.error):
                return _text(400, "The body is not gzip.")
        elif encoding not in ("", "identity"):
            return _text(415, "The only encoding understood is gzip.")
        if len(body) > MAX_BODY_BYTES:
            return _text(413, "The body is over the limit of 1 MiB.")
        # git sends this first, to see whether a large request would be let in.
        if body == b"0000":
            return _Response(200, b"", _RESULT)
        # git would send any object, even a file of an expired snapshot, so every want is checked here.
        wanted = set(re.findall(rb"want (.{40})", body, re.DOTALL))
        if len(wanted) != 1:
            return _text(400, "The request must want exactly one commit.")
        repository = self.live.repository_with(wanted.pop().decode("latin-1"))
        if not repository:
            return _text(410, "That snapshot is gone. Fetch again.")
        answer = repository.upload_pack(body)
        if first := next(answer, b""):
            return _Response(200, _resumed(first, answer), _RESULT)
        return _text(400, "git does not understand the request.")

    def _page(self, path: str, environ: WSGIEnvironment) -> _Response:
        """Answer with the health check, a page of the site, a redirect for a renamed plugin, or a 404."""
        state = self.live.state
        if path == "/healthz":
            if state.is_healthy:
                return _text(200, "ok")
            return _text(503, "New snapshots fail. The log says why.")
        site = Site(
            state.snapshot,
            url=self.access.git_url(environ["HTTP_HOST"], with_placeholder=False),
            needs_token=bool(self.access.token),
            problem=self.access.redacted(state.problem),
            footer=f"Snapshot {state.commit[:12]}, served by dtm",
        )
        if page := site.page(path[1:]):
            return _Response(200, page.body, page.type)
        # Relative addresses also hold behind a proxy that adds a path.
        top = "../" * (path.count("/") - 1) or "./"
        name, _, rest = path.removeprefix("/plugins/").removesuffix("/").partition("/")
        current = state.snapshot.renames.get(name, name) if path.startswith("/plugins/") else ""
        if current in state.snapshot.by_name and (current != name or not rest):
            # A successor that lacks the file is shown itself.
            inside = f"/{quote(rest)}" if rest and site.page(f"plugins/{current}/{rest}") else ""
            return _text(302, "It has moved.", Location=top + plugin_path(current) + inside)
        links = {}
        if meant := current and near_miss(current, state.snapshot.by_name, 0.6):
            links[top + plugin_path(meant)] = f"Did you mean {meant}?"
        links[top] = f"All plugins of {state.snapshot.name}"
        advice = "There is nothing at this address."
        if current is None:
            advice = WAS_REMOVED
        return _refusal(404, environ, "Not found", advice, links)
