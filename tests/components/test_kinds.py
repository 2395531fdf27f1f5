"""What the registry says of a plugin, beside what the real Claude Code does with it."""

import json
import re

import pytest

from tests.support.commands import dtm, refused
from tests.support.files import MANIFEST, Script, manifest, write

pytestmark = pytest.mark.usefixtures("market")


def added(files):
    """What `show` says of a plugin with these files."""
    dtm("add", write("../kettle", files))
    return dtm("show", "kettle", "--json").json


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        (
            {"monitors/monitors.json": [{"name": "log", "command": "tail -f a", "description": "d"}]},
            "monitor",
        ),
        ({"themes/dusk.json": {"name": "Dusk", "base": "dark"}}, "theme"),
    ],
)
def test_one_component_makes_a_plugin(files, kind):
    assert [each["kind"] for each in added(files)["components"]] == [kind]
    assert "plugin-empty" not in dtm("validate", "--notes").out


def test_a_repository_with_a_bin_folder_is_no_plugin():
    assert "no plugin" in refused("add", write("../tool", {"bin/tool": Script("")}))


def workflow(name):
    return f"export const meta = {{ name: '{name}', description: 'Steeps.' }}\nreturn 1\n"


@pytest.mark.parametrize(
    ("declared", "expected"),
    [({}, {"steep": "workflows/a.js"}), ({"workflows": "./own"}, {"pour": "own/c.js"})],
)
def test_workflows_are_those_that_claude_is_offered(declared, expected, converse):
    files = {
        "workflows/a.js": workflow("steep"),
        "workflows/deep/b.js": workflow("deep"),
        "own/c.js": workflow("pour"),
    }
    shown = added(files | {MANIFEST: manifest(**declared)})
    assert shown["runs"] == [f"workflow {name}: {path}" for name, path in expected.items()]
    dtm("install", "kettle")
    assert re.findall(r"- kettle:(\w+)", converse().first.text) == list(expected)


@pytest.mark.parametrize("place", ["settings.json", MANIFEST])
def test_settings_run_a_status_line_and_choose_the_main_agent(place, converse):
    settings = {"agent": "taster", "subagentStatusLine": {"type": "command", "command": "echo busy"}}
    files = {
        MANIFEST: manifest(),
        "agents/taster.md": "---\nname: taster\ndescription: d\n---\nTaste the tea.",
    }
    shown = added(files | {place: manifest(settings=settings) if place == MANIFEST else settings})
    assert shown["runs"] == ["setting subagentStatusLine: echo busy"]
    assert dtm("measure", "kettle", "--json").json["plugins"][0]["unknown"] == ["setting"]
    dtm("install", "kettle")
    assert "Taste the tea." in json.dumps(converse().first.body["system"])


def test_a_channel_is_shown_beside_its_server():
    shown = added(
        {MANIFEST: manifest(channels=[{"server": "chat"}]), ".mcp.json": {"chat": {"command": "chat"}}}
    )
    assert [(each["kind"], each["name"]) for each in shown["components"]] == [
        ("mcp", "chat"),
        ("channel", "chat"),
    ]
