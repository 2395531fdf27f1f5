from base64 import b64encode

import pytest

from defer_tools_cli.publishing.access import Access
from defer_tools_cli.publishing.site.assets import bundled_assets
from tests.publishing.client import UPLOAD, ask
from tests.support.claude import claude_plugin
from tests.support.commands import dtm, refused, serving
from tests.support.files import write

pytestmark = [pytest.mark.usefixtures("market"), pytest.mark.process]
ROUTES = (
    "/",
    "/plugins/defer-tools",
    f"/{bundled_assets()['style.css'].path}",
    "/marketplace.git/info/refs?service=git-upload-pack",
    "/absent",
)


def basic(credentials):
    return "Basic " + b64encode(credentials.encode()).decode()


def test_the_token_guards_every_route_but_healthz_and_is_never_shown():
    write("..", {"token": "\ufeffhunter2\r\n"})
    with serving("--token-file", "../token") as server:
        for wrong in ("", basic("hunter2:"), basic("a:hunter"), "Basic é", "Bearer hunter2"):
            answers = [
                ask(server, UPLOAD, b"", Authorization=wrong),
                *(ask(server, path, Authorization=wrong) for path in ROUTES),
            ]
            assert {(answer.status, answer.headers["WWW-Authenticate"].split()[0]) for answer in answers} == {
                (401, "Basic")
            }
        answers = [
            ask(server, path, Authorization=basic("anyone:hunter2")) for path in (*ROUTES, "/hunter2?hunter2")
        ]
        assert [answer.status for answer in answers] == [200, 200, 200, 200, 404, 404]
        assert ask(server, "/healthz").status == 200
        assert "hunter2" not in server.log + repr([answer.body for answer in answers])


def test_claude_code_adds_installs_and_updates_with_the_token_and_fails_without(converse):
    with serving(env={"DTM_TOKEN": "hunter2"}) as server:
        claude_plugin("marketplace", "add", server.url, code=1)
        claude_plugin("marketplace", "add", server.url.replace("://", "://dtm:hunter2@"))
        claude_plugin("install", "defer-tools@team")
        assert "hunter2" not in dtm("add-tool", "Agent").text + dtm("doctor").text + refused("install")
        claude_plugin("marketplace", "update", "team")
        claude_plugin("update", "defer-tools@team")
    assert "Agent" in converse().first.announced


def test_another_address_needs_a_token_or_no_auth():
    assert "DTM_TOKEN" in refused("serve-marketplace", "--host", "0.0.0.0")
    assert "DTM_TOKEN" in refused("serve-marketplace", "--host", "0.0.0.0", env={"DTM_TOKEN": " "})
    write("..", {"token": "\n"})
    assert "must hold the token" in refused("serve-marketplace", "--token-file", "../token")
    assert Access("0.0.0.0").allows_host("plugins.example:7857")
    assert not Access("0.0.0.0").allows_host("a;reboot")


def test_on_loopback_foreign_hosts_are_refused_but_for_the_public_one():
    with serving() as server:
        hosts = {
            "localhost:1": 200,
            "[::1]": 200,
            "evil.example": 403,
            "127.0.0.1.evil.example": 403,
            "": 403,
        }
        assert {host: ask(server, Host=host).status for host in hosts} == hosts
        assert b"add http://localhost:1/marketplace.git" in ask(server, Host="localhost:1").body
        port = server.port
    with serving("--public-url", "https://team.example/tea/", "--port", port) as server:
        server.page = f":{port}"
        assert server.url == "https://team.example/tea/marketplace.git"
        assert f"add {server.url}".encode() in ask(server, Host="team.example").body
        assert ask(server, Host="evil.example").status == 403
