"""Servers on loopback, which stand in for the hosts of remote plugins."""

import io
import os
import ssl
import stat
import threading
import zipfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import trustme


@contextmanager
def web_server(routes, certificate_file=None):
    """Each route is a body, or a function of the request's handler. With a file for the CA, it speaks TLS."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            route = routes.get(self.path.partition("?")[0])
            if route is None:
                self.send_error(404)
            elif callable(route):
                route(self)
            else:
                answer(self, route)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        # A client that refuses an answer hangs up, which the server would print as a traceback.
        server.handle_error = lambda *_: None
        if certificate_file:
            authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            authority.cert_pem.write_to_path(certificate_file)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if certificate_file else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def answer(handler, body=b"", status=200, **headers):
    handler.send_response(status)
    for name, value in ({"Content-Length": len(body)} | headers).items():
        handler.send_header(name, str(value))
    handler.end_headers()
    handler.wfile.write(body)


def zip_of(folder, prefix="", extra=()):
    """`extra` has further members, each a name, a mode and content."""
    buffer = io.BytesIO()
    members = [
        (
            prefix + path.relative_to(folder).as_posix(),
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.read_bytes(),
        )
        for path in sorted(Path(folder).rglob("*"))
        if not stat.S_ISDIR(path.lstat().st_mode)
    ]
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, mode, content in [*members, *extra]:
            member = zipfile.ZipInfo(name)
            member.external_attr = mode << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def stand_in_for_github(folder):
    """Have git take github.com's repositories from `folder`."""
    with (Path.home() / ".gitconfig").open("a") as config:
        config.write(f'[url "{Path(folder).absolute().as_uri()}/"]\n')
        config.write("insteadOf = https://github.com/\ninsteadOf = git@github.com:\n")


@contextmanager
def static_host(folder, path="/team"):
    """`folder` at https://plugins.test/team for the programs that this test starts: a proxy that speaks TLS itself."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("plugins.test").configure_cert(context)
    authority.cert_pem.write_to_path(Path.home() / "authority.pem")

    class Handler(SimpleHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_response(200 if self.path == "plugins.test:443" else 403)
            self.end_headers()
            with suppress(OSError), context.wrap_socket(self.connection, server_side=True) as secure:
                Handler(secure, self.client_address, self.server)

        def translate_path(self, asked):
            self.directory = str(Path(folder).absolute())
            return super().translate_path(asked.removeprefix(path) if asked.startswith(path) else "/absent")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        proxy = f"http://127.0.0.1:{server.server_port}"
        os.environ.update(
            HTTPS_PROXY=proxy, NO_PROXY="127.0.0.1", NODE_EXTRA_CA_CERTS=str(Path.home() / "authority.pem")
        )
        try:
            yield f"{proxy}{path}/"
        finally:
            server.shutdown()
