import socket
import socketserver
import threading
from contextlib import contextmanager

import httpx
import pytest

from defer_tools_cli.system.web import proxy_for
from tests.support.commands import dtm, refused
from tests.support.files import entry_of, plugin, write
from tests.support.web import web_server, zip_of


@pytest.mark.parametrize(
    ("exceptions", "covered", "other"),
    [
        ("[::1]", "[::1]:8443", "[::2]"),
        ("localhost, fd00::/8", "[fd12::1]", "[fe00::1]"),
        ("10.0.0.0/8", "10.1.2.3", "11.1.2.3"),
        (".example.com", "git.example.com", "badexample.com"),
        ("*.Example.com", "git.example.com", "example.org"),
        ("example.com:8443", "example.com:8443", "example.com"),
        ("[::1]:8443", "[::1]:8443", "[::1]"),
    ],
)
def test_no_proxy(exceptions, covered, other):
    proxies = {"all": "proxy:3128", "no": exceptions}
    assert proxy_for(httpx.URL(f"https://{covered}/"), proxies) is None
    assert proxy_for(httpx.URL(f"https://{other}/"), proxies) == "http://proxy:3128"


@contextmanager
def socks_proxy():
    """Gives its address, and the ports on loopback that it was asked for."""
    ports = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            ports.append(int.from_bytes(self.rfile.read(10)[-2:]))
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            with socket.create_connection(("127.0.0.1", ports[-1])) as server:
                server.sendall(self.request.recv(2**16))
                self.wfile.write(server.makefile("rb").read())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"socks5://127.0.0.1:{server.server_address[1]}", ports
        finally:
            server.shutdown()


def test_a_download_goes_through_a_socks_proxy(market):
    with web_server({"/a.zip": zip_of(write("../kettle", plugin()))}) as url, socks_proxy() as (proxy, ports):
        dtm("add", f"{url}/a.zip", env={"ALL_PROXY": proxy, "NO_PROXY": "[::1],fd00::/8"})
    assert ports == [int(url.rpartition(":")[2])]
    assert entry_of("kettle")


def test_a_proxy_that_speaks_no_socks_is_named(market):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(100)
            self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        proxy = f"socks5://127.0.0.1:{server.server_address[1]}"
        assert "SOCKS" in refused("add", "https://127.0.0.1:1/a.zip", env={"ALL_PROXY": proxy})


def test_a_proxy_of_unknown_kind_is_named_without_its_password(market):
    said = refused("add", "https://127.0.0.1:1/a.zip", env={"ALL_PROXY": "socks4://me:hunter2@127.0.0.1:1"})
    assert "proxy's address" in said and "hunter2" not in said
