import json
import shutil
import threading
from pathlib import Path

import pytest

from defer_tools_cli.validation import reachability
from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.target import whole_marketplace
from tests.support.commands import commit_all, dtm, git, serving
from tests.support.files import CATALOG, catalog, marketplace, write
from tests.support.web import answer, stand_in_for_github, web_server

pytestmark = pytest.mark.process


def listing(sources):
    write(
        "market", {CATALOG: catalog(*({"name": name, "source": source} for name, source in sources.items()))}
    )


def unreachable(**options):
    findings = dtm("validate", "market", "--online", "--json", code=None, **options).json["findings"]
    return {
        finding["plugin"]: finding["message"]
        for finding in findings
        if finding["rule"] == "source-unreachable"
    }


def test_git_sources():
    old = commit_all(write("hub/team/tea.git", marketplace("kettle")))
    git("tag", "-am", "One", "v1", cwd="hub/team/tea.git")
    commit_all("hub/team/tea.git")
    commit_all("hub/team/tea.git")
    stand_in_for_github("hub")
    github = {"source": "github", "repo": "team/tea"}
    with serving("-m", "hub/team/tea.git") as server:
        web = {"source": "git-subdir", "url": server.url, "path": "plugins/kettle"}
        good = {"tag": github | {"ref": "v1", "sha": old}, "head": github, "web": web}
        good["middle"] = github | {"sha": git("rev-parse", "HEAD^", cwd="hub/team/tea.git")}
        bad = {"no-repo": github | {"repo": "team/none"}, "no-ref": github | {"ref": "v2"}}
        bad |= {"no-commit": github | {"sha": "a" * 40}, "no-folder": web | {"path": "plugins/pot"}}
        listing(good | bad)
        assert unreachable().keys() == bad.keys()
    dtm("validate", "market")


def packument(name):
    return json.dumps(
        {
            "name": name,
            "versions": {"1.2.0": {"name": name, "version": "1.2.0"}},
            "dist-tags": {"latest": "1.2.0"},
        }
    ).encode()


def test_archives_and_packages_are_asked_at_once():
    everyone = threading.Barrier(3, timeout=15)
    routes = {
        "/a.zip": b"zip",
        "/@scope%2ftea": lambda handler: (everyone.wait(), answer(handler, packument("@scope/tea"))),
    }
    with web_server(routes) as url:
        npm = {"source": "npm", "package": "@scope/tea", "registry": url}
        good = {"zip": {"source": "archive", "url": f"{url}/a.zip"}}
        good |= {"range": npm | {"version": "^1.0.0"}, "tag": npm | {"version": "latest"}}
        bad = {"no-zip": {"source": "archive", "url": f"{url}/b.zip"}}
        bad |= {"no-version": npm | {"version": "2.0.0"}, "no-package": npm | {"package": "none"}}
        listing(good | bad)
        assert unreachable().keys() == bad.keys()


def test_the_users_own_npm_is_asked(home):
    def with_token(handler):
        is_known = handler.headers.get("Authorization") == "Bearer letmein"
        answer(handler, packument("@team/tea"), 200 if is_known else 401)

    tarball = shutil.make_archive(
        "tea",
        "gztar",
        write("packed", {"package/package.json": {"name": "tea", "version": "1.0.0"}}),
        "package",
    )
    unpublished = json.dumps({"name": "gone", "time": {"unpublished": {"time": "2026-01-01"}}}).encode()
    routes = {
        "/private/@team%2ftea": with_token,
        "/tea": packument("tea"),
        "/gone": unpublished,
        "/tea.tgz": Path(tarball).read_bytes(),
    }
    with web_server(routes) as url:
        write(
            home,
            {
                ".npmrc": f"registry={url}\n@team:registry={url}/private/\n{url[5:]}/private/:_authToken=letmein\n"
            },
        )
        packages = {
            "scoped": "@team/tea",
            "exact": "tea@1.2.0",
            "tarball": f"{url}/tea.tgz",
            "unpublished": "gone",
        }
        listing({name: {"source": "npm", "package": package} for name, package in packages.items()})
        assert list(unreachable()) == ["unpublished"]


def test_a_server_that_never_answers_times_out(monkeypatch):
    monkeypatch.setattr(reachability, "TIMEOUT_SECONDS", 0.3)
    done = threading.Event()
    with web_server(dict.fromkeys(("/a.zip", "/a.git/info/refs"), lambda handler: done.wait(30))) as url:
        listing(
            {
                "zip": {"source": "archive", "url": f"{url}/a.zip"},
                "git": {"source": "url", "url": f"{url}/a.git"},
            }
        )
        findings = validate(whole_marketplace(Path("market").resolve()), online=True).findings
        done.set()
    messages = {
        finding.plugin: finding.message for finding in findings if finding.rule == "source-unreachable"
    }
    assert "timed out" in messages["zip"]
    assert "no answer" in messages["git"]
