"""The two routes that the manual recommends, with Caddy as the https host and the reverse proxy."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import trustme
from playwright.sync_api import expect

from tests.conftest import OUTER_ENVIRONMENT
from tests.publishing.test_page import CHROMIUM, TOKEN, browsing, copied
from tests.support.commands import dtm, run, serving
from tests.support.files import marketplace, write

CADDY = shutil.which("caddy")
pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(
        not (CHROMIUM and CADDY) and not OUTER_ENVIRONMENT.get("DTM_TEST_BROWSER_REQUIRED"),
        reason="There is no chromium, or no caddy, on PATH.",
    ),
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def caddy(host, port, directives):
    """Caddy on loopback, serving https for `host` with a certificate that git trusts."""
    home, authority = Path.home(), trustme.CA()
    authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(home / "site.pem")
    authority.cert_pem.write_to_path(home / "authority.pem")
    run("git", "config", "--global", "http.sslCAInfo", home / "authority.pem")
    options = ["{", "admin off", "auto_https off", "ocsp_stapling off", "}"]
    site = [f"https://{host}:{port} {{", "bind 127.0.0.1", "tls site.pem site.pem", *directives, "}"]
    write(home, {"Caddyfile": "\n".join(options + site)})
    with subprocess.Popen([CADDY, "run"], cwd=home, env=os.environ, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield
        finally:
            process.terminate()


@pytest.fixture(autouse=True)
def files():
    write(".", marketplace("kettle", "pot"))


def test_an_export_in_a_browser_over_https(home):
    port = free_port()
    address = f"https://plugins.test:{port}/team/"
    dtm("export", home / "public/team", "--url", address)
    directives = [
        "root * public",
        "file_server",
        "handle_errors {",
        "rewrite * /team/404.html",
        "file_server",
        "}",
    ]
    on_loopback = "--host-resolver-rules=MAP plugins.test 127.0.0.1"
    with (
        caddy("plugins.test", port, directives),
        browsing(address, on_loopback, ignore_https_errors=True) as page,
    ):
        page.fill("#q", "ketle")
        page.click("#suggestion")
        page.get_by_role("link", name="kettle").click()
        assert copied(page, "command").splitlines() == [
            f"claude plugin marketplace add {address}marketplace.json",
            "claude plugin install kettle@teahouse",
        ]
        assert page.goto("plugins/absent/deeper").status == 404
        page.get_by_role("link", name="All plugins of teahouse").click()
        expect(page.locator(".cards li")).to_have_count(2)


def test_the_server_behind_a_reverse_proxy_with_a_token(converse):
    port = free_port()
    address = f"https://localhost:{port}/team/"
    with serving("--public-url", address, "--port", inner := free_port(), env={"DTM_TOKEN": TOKEN}):
        directives = ["handle_path /team/* {", f"reverse_proxy 127.0.0.1:{inner}", "}"]
        with caddy("localhost", port, directives):
            with browsing(address, ignore_https_errors=True) as page:
                page.get_by_role("link", name="kettle").click()
                page.fill("#token", TOKEN)
                commands = copied(page, "command")
            assert f"@localhost:{port}/team/marketplace.git" in commands
            assert (
                "Username"
                in run(
                    "git",
                    "ls-remote",
                    f"{address}marketplace.git",
                    code=128,
                    env={"GIT_TERMINAL_PROMPT": "0"},
                ).err
            )
            run("sh", "-ec", commands)
    assert "- kettle:brew" in converse().first.text
