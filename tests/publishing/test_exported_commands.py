"""The commands on an exported page, copied in a real Chromium and run by the real Claude Code."""

import os
from pathlib import Path

import pytest

from tests.publishing.test_page import browsing, pytestmark  # noqa: F401
from tests.support.commands import commit_all, dtm, git, run
from tests.support.files import CATALOG, MANIFEST, catalog, manifest, marketplace, write
from tests.support.web import static_host

KETTLE = f"plugins/kettle/{MANIFEST}"
SHELL = ("cmd", "/c") if os.name == "nt" else ("sh", "-c")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "team", marketplace("kettle", "pot", "cup")))


def export(*arguments):
    dtm("export", "../site", "--url", "https://plugins.test/team", *arguments)


def copied_from(page):
    page.get_by_role("button", name="Copy the command").click()
    return page.evaluate("navigator.clipboard.readText()")


def paste(commands):
    """Whether every line succeeds in a shell."""
    return all(run(*SHELL, line, code=None, cwd=Path.home()).code == 0 for line in commands.splitlines())


@pytest.mark.parametrize(
    ("path", "loaded"), [("plugins/kettle.html", ["kettle"]), ("./?pick=pot&pick=cup", ["pot", "cup"])]
)
def test_they_install_what_the_page_showed(path, loaded, converse):
    export()
    with static_host("../site") as address, browsing(address) as page:
        page.goto(path)
        if "pick=" in path:
            page.click("#picked")
        assert page.locator(".refusal").count() == 0
        assert paste(copied_from(page))
    sent = converse().first.text
    assert [name for name in ("kettle", "pot", "cup") if f"{name}:brew" in sent] == loaded


@pytest.mark.claude
@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        ({CATALOG: catalog("kettle", name="claude-plugins-official")}, "refuse to add"),
        ({CATALOG: catalog("kettle", name="tea house")}, "refuse to add"),
        ({CATALOG: catalog("kettle", owner="me")}, "refuse to add"),
        ({CATALOG: catalog({"name": "kettle", "source": "./plugins/kettle", "category": 1})}, "to install"),
        ({KETTLE: "{"}, "to install"),
        ({KETTLE: manifest(skills="skills")}, "to install"),
        ({"plugins/kettle/.mcp.json": "{"}, ""),
        ({f"plugins/pot/{MANIFEST}": "{"}, ""),
    ],
    ids=range(8),
)
def test_under_force_the_page_warns_of_those_that_are_refused(fault, warning):
    write(".", fault)
    export("--force")
    with static_host("../site") as address, browsing(address) as page:
        page.goto("plugins/kettle.html")
        shown = page.locator(".refusal").all_text_contents()
        assert paste(copied_from(page)) == (not warning)
    assert [warning in text for text in shown] == ([True] if warning else [])


def test_a_copy_of_anthropics_own_marketplace_warns_without_force():
    commit_all(write(".", {CATALOG: catalog("kettle", name="claude-plugins-official")}))
    git("remote", "add", "origin", "https://github.com/anthropics/claude-plugins-official")
    export()
    assert "will refuse to add" in Path("../site/index.html").read_text()


@pytest.mark.claude
def test_a_plugin_name_that_is_only_reserved_installs_and_gets_no_warning():
    write(".", marketplace("claude-tea"))
    export("--force")
    with static_host("../site") as address, browsing(address) as page:
        page.goto("plugins/claude-tea.html")
        assert (page.locator(".refusal").count(), paste(copied_from(page))) == (0, True)
