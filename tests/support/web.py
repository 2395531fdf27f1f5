"""Servers on loopback, which stand in for the hosts of remote plugins."""

import io
import os
import ssl
import stat
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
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
        if certificate_file:
            authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            authority.cert_pem.write_to_path(certificate_file)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http{'s' * bool(certificate_file)}://127.0.0.1:{server.server_port}"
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
