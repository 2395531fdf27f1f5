"""By either route, the next conversation no longer loads the listed tools."""

import json
import re
import shutil
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from defer_tools_cli.marketplace.contents import list_contents
from defer_tools_cli.marketplace.locate import personal_root
from defer_tools_cli.system.blobs import save_files
from defer_tools_cli.system.tree import Tree
from tests.conftest import OUTER_ENVIRONMENT
from tests.support.claude import claude_plugin, installed
from tests.support.commands import DTM, commit_all, dtm, git, run, serving
from tests.support.files import DEFAULT_TOOLS, REPOSITORY, write

pytestmark = pytest.mark.claude


@pytest.fixture
def mod(market):
    return "--plugin-dir", market / "plugins" / "defer-tools"


def assert_deferred(request, tools):
    assert not request.loaded.keys() & set(tools)
    assert [request.announced.count(tool) for tool in tools] == [1] * len(tools)


def main_job_by_folder(program, converse):
    assert "already" in run(*program, "add-tool", "CronList").out
    run(*program, "add-tool", "ReportFindings")
    before = converse().first
    said = run(*program, "install").out
    run(*program, "validate")
    after = converse().first
    saving = 1 - after.tool_bytes / before.tool_bytes
    assert saving > 0.46
    assert f"{before.tool_bytes:,} -> {after.tool_bytes:,} bytes, {saving:.0%} less" in said
    assert_deferred(after, [*DEFAULT_TOOLS, "ReportFindings"])


def test_by_folder(converse):
    main_job_by_folder(DTM, converse)
    assert dtm("add-tool", "Agent").err == ""
    assert_deferred(converse().first, ["Agent"])


def test_by_url_with_an_update(converse):
    dtm("scaffold", "other")
    dtm("add-tool", "ReportFindings", "-m", personal_root())
    with serving() as server:
        claude_plugin("marketplace", "add", server.url)
        for name in ("defer-tools", "other"):
            claude_plugin("install", f"{name}@dtm-local")
        request, before = converse().first, installed()
        assert_deferred(request, [*DEFAULT_TOOLS, "ReportFindings"])
        assert "Agent" in request.loaded
        assert "dtm doctor --fix" in dtm("add-tool", "Agent", "-m", personal_root()).err
        claude_plugin("marketplace", "update", "dtm-local")
        for name in before:
            claude_plugin("update", name)
    assert_deferred(converse().first, ["Agent"])
    assert [name for name, row in installed().items() if row["version"] != before[name]["version"]] == [
        "defer-tools@dtm-local"
    ]


def test_the_default_list_saves_39_percent_and_a_deferred_tool_can_be_called(mod, converse):
    calls = [("ToolSearch", {"query": "select:ListAgents"}), ("ListAgents", {})]
    with_mod = converse(*mod, calls=calls)
    assert with_mod.first.tool_bytes <= 0.61 * converse().first.tool_bytes
    found, called = with_mod.last.results
    assert found["content"] == [{"type": "tool_reference", "tool_name": "ListAgents"}]
    assert not called.get("is_error")
    assert_deferred(with_mod.last, DEFAULT_TOOLS)


def test_lean_saves_64_percent_and_every_moved_tool_is_announced_and_callable(mod, converse):
    tools = dtm("add-tool", "--preset", "lean", "--json").json["deferred"]
    first = converse(*mod, "--permission-prompt-tool", "stdio").first
    assert_deferred(first, tools)
    assert converse(*mod).first.tool_bytes <= 0.36 * converse().first.tool_bytes
    search = ("ToolSearch", {"query": f"select:{','.join(tools)}", "max_results": len(tools)})
    # A complaint about its input comes from the tool's own schema, so the tool was reached.
    last = converse(
        *mod, "--permission-prompt-tool", "stdio", calls=[search, *((tool, {"unknown": 1}) for tool in tools)]
    ).last
    found, *answers = last.results
    assert [reference["tool_name"] for reference in found["content"]] == tools
    assert len(answers) == len(tools)
    assert not re.search("No such tool|schema was not sent", json.dumps(answers))


def test_tools_are_announced_again_after_clear(mod, converse):
    before, after = converse(*mod, prompts=["first", "/clear", "second"]).requests
    assert '"first"' not in after.text
    for request in (before, after):
        assert_deferred(request, DEFAULT_TOOLS)


def test_context_is_right_before_the_first_message(mod, converse):
    def system_tools(*arguments):
        return float(
            re.search(r"\| System tools \| ([0-9.]+)k", converse(*arguments, prompts=["/context"]).out)[1]
        )

    assert system_tools(*mod) < 0.7 * system_tools()


def test_a_denied_tool_stays_removed_and_a_kept_one_is_loaded(mod, converse, home):
    dtm("keep-tool", "WebFetch")
    write(home, {".claude/settings.json": {"permissions": {"deny": ["Workflow"]}}})
    first = converse(*mod).first
    assert "Workflow" not in [*first.loaded, *first.announced]
    assert "WebFetch" in first.loaded.keys() - first.announced


@pytest.fixture
def checkout(tmp_path):
    """This project as a git repository elsewhere."""
    save_files(list_contents(Tree(str(REPOSITORY)), "").read(), tmp_path / "checkout")
    commit_all(tmp_path / "checkout")
    return tmp_path / "checkout"


def test_the_mod_installs_from_this_repository_without_dtm(checkout, converse):
    claude_plugin("install", "defer-tools", "--marketplace", checkout)
    assert_deferred(converse().first, DEFAULT_TOOLS)


@pytest.mark.parametrize("route", ["wheel", "git URL"])
@pytest.mark.install
def test_an_installed_dtm_does_the_main_job_outside_the_checkout(route, checkout, converse):
    def uv(*arguments):
        # Unlike Claude Code, it needs this machine's own settings to find packages.
        run("env", "-i", *map("=".join, OUTER_ENVIRONMENT.items()), sys.executable, "-m", "uv", *arguments)

    uv("venv", "--python", sys.executable, "tool")
    if route == "wheel":
        uv("build", "--python", sys.executable, "--wheel", "--out-dir", ".", checkout)
    package = next(Path().glob("*.whl")) if route == "wheel" else f"git+{checkout.as_uri()}"
    uv("pip", "install", "--python", "tool", package)
    shutil.rmtree(checkout)
    program = [Path("tool/bin/dtm").absolute()]
    main_job_by_folder(program, converse)
    run(*program, "scaffold", "tea", "--with", "mod,mcp")
    with serving(program=program) as server:
        git("clone", server.url, "clone")
        assert b"defer-tools" in urlopen(server.page).read()
    assert Path("clone/plugins/tea/.mcp.json").exists()
