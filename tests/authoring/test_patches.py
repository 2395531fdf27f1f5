"""Updates that an owner can review."""

import re
import shlex
from pathlib import Path

import pytest

from defer_tools_cli.authoring.copies import fingerprint
from defer_tools_cli.marketplace.config import read_config
from defer_tools_cli.system.blobs import Blob
from tests.support.commands import commit_all, dtm, git, run
from tests.support.files import (
    CATALOG,
    MANIFEST,
    catalog,
    edit_json,
    hooks,
    manifest,
    marketplace,
    read_json,
    skill,
    state_of,
    write,
)

LINES = "".join(f"line {number}\n" for number in range(12))


@pytest.fixture
def upstream(market):
    folder = write(
        "../upstream",
        marketplace("kettle", "pot") | {f"plugins/{name}/notes.md": LINES for name in ("kettle", "pot")},
    ).resolve()
    commit_all(folder)
    git("tag", "v1", cwd=folder)
    return folder


def release(upstream, version, files=()):
    for name in ("kettle", "pot"):
        write(upstream / "plugins" / name, {MANIFEST: manifest(name, version=version), **dict(files)})
    return commit_all(upstream)


def notes_of(name):
    return Path(f"plugins/{name}/notes.md").read_text()


def test_a_patch_survives_and_a_conflict_holds_up_no_other(upstream):
    dtm("add", upstream.as_uri(), "--plugin", "kettle", "--plugin", "pot")
    write(
        "plugins/kettle",
        {
            "notes.md": LINES.replace("line 1\n", "mine\n"),
            "own.md": "",
            MANIFEST: manifest(description="Mine."),
        },
    )
    write("plugins/pot", {"notes.md": LINES.replace("line 9", "mine")})
    assert [row["patched"] for row in dtm("list", "--json").json] == [False, True, True]
    release(upstream, "1.1.0", {"notes.md": LINES.replace("line 9", "theirs")})
    pot = state_of("plugins/pot")
    result = dtm("update", code=1)
    assert ("notes.md" in result.err, "dtm update pot --force" in result.err) == (True, True)
    assert state_of("plugins/pot") == pot
    assert notes_of("kettle") == LINES.replace("line 1\n", "mine\n").replace("line 9", "theirs")
    assert read_json(f"plugins/kettle/{MANIFEST}") == manifest(version="1.1.0", description="Mine.")
    assert Path("plugins/kettle/own.md").exists()
    dtm("update", "kettle", "--check")

    patch = dtm("show", "pot", "--patch").out
    assert re.findall(r"^[-+](?![-+]).*", patch, re.MULTILINE) == ["-line 9", "+mine"]
    run("git", "apply", "--reverse", input=patch)
    dtm("update")
    assert "patched" not in dtm("list", "pot").out


@pytest.mark.parametrize("link", [[], ["--link"]], ids=["copy", "pin"])
def test_to_goes_forward_and_back_and_a_later_tag_is_told(upstream, link):
    def version():
        return dtm("list", "kettle", "--json").json[0]["version"]

    dtm("add", upstream.as_uri(), "--plugin", "kettle", "--ref", "v1", *link)
    release(upstream, "2.0.0")
    git("tag", "v2", cwd=upstream)
    told = dtm("update", "kettle", "--check").out
    assert ("--to v2" in told, "up to date" in told) == (True, False)
    dtm("update", "kettle", "--to", "v2")
    dtm("update")
    assert version() == "2.0.0"
    dtm("update", "kettle", "--to", "v1")
    assert version() == "1.0.0"


@pytest.mark.parametrize("link", [[], ["--link"]], ids=["copy", "pin"])
def test_a_dry_run_leads_with_the_audit_and_gives_the_exact_command(upstream, link):
    release(
        upstream, "1.0.1", {"hooks/hooks.json": hooks('sh "${CLAUDE_PLUGIN_ROOT}/a.sh"'), "a.sh": "true\n"}
    )
    dtm("add", upstream.as_uri(), "--plugin", "kettle", *link)
    release(upstream, "1.1.0", {"a.sh": "curl https://new.test\n", "LICENSE": "MIT License"})
    shown = dtm("update", "kettle", "--dry-run", "--json").json
    assert shown["messages"][1:5] == [
        "  ! new host new.test",
        "  ! changed script a.sh",
        "  ! now starts curl",
        "  ! licence none -> MIT",
    ]
    assert "+curl https://new.test" in shown["diff"]
    release(upstream, "1.2.0")
    run(*shlex.split(shown["commands"][0]))
    assert dtm("update", "kettle", "--check", "--json", code=1).json["plugins"][0]["from"] == "1.1.0"


def test_an_option_that_takes_one_value_is_not_silently_dropped(upstream):
    assert "--ref is given twice" in dtm("add", upstream.as_uri(), "--ref", "v1", "--ref=main", code=2).err


def test_rename_names_the_files_with_the_old_path(market):
    dtm("scaffold", "tea")
    write(
        ".",
        {
            ".github/CODEOWNERS": "/plugins/tea/ @a",
            "README.md": "[x](./plugins/tea)",
            "other.md": "plugins/tea-pot, or tea/coffee",
            "plugins/README.md": "[x](tea/README.md)",
            "plugins/pot/a.md": "[x](../tea)",
            "run.ps1": r"plugins\tea\run",
        },
    )
    edit_json(f"plugins/tea/{MANIFEST}", homepage="https://a.test/tree/main/plugins/tea")
    assert (
        f"path, plugins/tea: .github/CODEOWNERS, README.md, plugins/README.md, plugins/pot/a.md, "
        f"plugins/urn/{MANIFEST}, run.ps1\n" in dtm("rename", "tea", "urn").err
    )


def test_a_patch_follows_a_file_that_upstream_moves(upstream):
    dtm("add", upstream.as_uri(), "--plugin", "kettle")
    write("plugins/kettle", {"notes.md": LINES + "mine\n"})
    git("mv", "notes.md", "guide.md", cwd=upstream / "plugins/kettle")
    commit_all(upstream)
    dtm("update")
    assert Path("plugins/kettle/guide.md").read_text() == LINES + "mine\n"
    assert not Path("plugins/kettle/notes.md").exists()


@pytest.mark.parametrize("edited", [LINES.removesuffix("\n"), LINES + "mine"])
def test_a_patch_to_the_last_line_applies(upstream, edited):
    dtm("add", upstream.as_uri(), "--plugin", "kettle")
    write("plugins/kettle", {"notes.md": edited})
    run("git", "apply", "--reverse", input=dtm("show", "kettle", "--patch").out)
    assert notes_of("kettle") == LINES


def test_a_patch_hides_a_secret_and_says_so(upstream):
    dtm("add", upstream.as_uri(), "--plugin", "kettle")
    write("plugins/kettle", {".mcp.json": {"db": {"command": "db", "args": ["--password", "plainwords"]}}})
    result = dtm("show", "kettle", "--patch")
    assert ("plainwords" in result.text, "will not apply" in result.err) == (False, True)


def test_a_linked_plugins_warnings_are_shown_since_validate_will_not_see_them(upstream):
    release(upstream, "1.1.0", {"commands/bare.md": "No description."})
    assert "commands/bare.md" in dtm("add", upstream.as_uri(), "--plugin", "kettle", "--link").err


def monitoring(command, level):
    """A marketplace whose one plugin has no manifest, and a monitor in its entry."""
    monitors = {"monitors": [{"name": "log", "command": command, "description": "d"}]}
    entry = {"name": "log", "source": "./log"} | ({level: monitors} if level else monitors)
    return {CATALOG: catalog(entry), "log/skills/brew/SKILL.md": skill()}


@pytest.mark.parametrize("level", ["", "experimental"])
@pytest.mark.parametrize("is_first_hash", [False, True])
def test_an_update_follows_a_monitor_in_upstreams_entry(market, level, is_first_hash):
    source = write("../source", monitoring("tail old", level))
    dtm("add", source, "--plugin", "log")
    if is_first_hash:
        origin = read_config(market).origins["log"]
        first = fingerprint({"skills/brew/SKILL.md": Blob(skill().encode())}, {}, origin.source)
        write(".", {"dtm.toml": Path("dtm.toml").read_text().replace(origin.hash, first)})
    assert not dtm("list", "--json").json[1]["patched"]
    dtm("update", "--check")
    write(source, monitoring("tail new", level))
    assert "! now runs monitor log: tail new" in dtm("update").out
    assert dtm("show", "log", "--json").json["runs"] == ["monitor log: tail new"]
    dtm("update", "--check")


def test_a_monitor_that_the_owner_put_in_an_entry_is_a_patch_that_survives(upstream):
    dtm("add", upstream.as_uri(), "--plugin", "kettle")
    own = {"monitors": [{"name": "log", "command": "tail mine", "description": "d"}]}
    mod, kettle = read_json(CATALOG)["plugins"]
    edit_json(CATALOG, plugins=[mod, kettle | {"experimental": own}])
    release(upstream, "1.1.0", {"new.md": ""})
    assert "merged in" in dtm("update").out
    assert read_json(CATALOG)["plugins"][1]["experimental"] == own


def test_a_patch_saved_with_other_line_ends_shows_only_its_edit(upstream):
    dtm("add", upstream.as_uri(), "--plugin", "kettle")
    write("plugins/kettle", {"notes.md": LINES.replace("line 9", "mine").replace("\n", "\r\n").encode()})
    assert re.findall(r"(?m)^[+-]\w.*", dtm("show", "kettle", "--patch").out) == ["-line 9", "+mine"]


def test_a_changed_environment_is_marked_without_its_values(upstream):
    def server(mode):
        return {".mcp.json": {"db": {"command": "db", "env": {"MODE": mode}}}}

    release(upstream, "1.1.0", server("reading"))
    dtm("add", upstream.as_uri(), "--plugin", "kettle")
    release(upstream, "1.2.0", server("writing"))
    assert re.findall(r"! .*", dtm("update").out) == ["! changed env of mcp db"]


def test_a_pin_moves_with_no_false_warning_and_says_when_its_past_is_gone(upstream):
    dtm("add", upstream.as_uri(), "--plugin", "kettle", "--link")
    pinned = release(upstream, "1.1.0")
    assert dtm("update").err == ""
    assert read_json(CATALOG)["plugins"][1]["version"] == "1.1.0"
    release(upstream, "1.2.0")
    write(".", {CATALOG: Path(CATALOG).read_text().replace(pinned, "a" * 40)})
    assert "can no longer be fetched" in dtm("update").err


def test_a_dependency_that_is_added_together_is_known_and_one_that_is_missing_is_asked_for(upstream):
    write(upstream / "plugins/kettle", {MANIFEST: manifest(dependencies=["pot"])})
    commit_all(write(upstream / "plugins/pot", {"hooks/hooks.json": hooks("date")}).parents[1])
    both = ("add", upstream.as_uri(), "--plugin", "kettle", "--plugin", "pot")
    foretold = dtm(*both, "--dry-run", "--json").json["audit"]["dependencies"]
    alone = dtm(*both[:4]).out
    assert ("Add pot too" in alone, "dtm install" in alone) == (True, False)
    dtm(*both)
    (shown,) = dtm("show", "kettle", "--json").json["audit"]["dependencies"]
    assert ([line["runs"] for line in foretold], len(shown["runs"])) == ([shown["runs"]], 1)


def test_rename_names_a_script_saved_as_utf16(upstream):
    dtm("add", upstream.as_uri(), "--plugin", "kettle")
    write(".", {"setup.ps1": "cd plugins\\kettle".encode("utf-16")})
    assert "setup.ps1" in dtm("rename", "kettle", "urn").err
