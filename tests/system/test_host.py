"""Each system's logic, tried on whichever system runs the tests."""

import os
import plistlib
import shlex
import stat
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from defer_tools_cli.authoring.scaffold import fill_template
from defer_tools_cli.authoring.upstream import unpack
from defer_tools_cli.claude_code import device_policy, probe, scratch, settings
from defer_tools_cli.system.host import WINDOWS, Host, spelt_as_on_disk
from tests.conftest import CLAUDE
from tests.support.capabilities import needs
from tests.support.commands import commit_all, dtm, git, refused
from tests.support.fakes import replace_claude
from tests.support.files import (
    CATALOG,
    MANIFEST,
    Link,
    entry_of,
    hooks,
    manifest,
    marketplace,
    plugin,
    skill,
    state_of,
    write,
)

MACOS, LINUX = Host("darwin"), Host("linux")


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\team\plugins", r"C:\team\plugins"),
        (r"C:\My Team", r'"C:\My Team"'),
        ("Skill(*)", '"Skill(*)"'),
        ("kettle@team", "kettle@team"),
        ("@team", '"@team"'),
        ("it's $5", "'it''s $5'"),
        ("", '""'),
    ],
)
def test_quoting(word, quoted):
    assert WINDOWS.quote(word) == quoted
    assert shlex.split(MACOS.command_line(["dtm", word])) == ["dtm", word]


def test_a_path_on_another_drive_stays_whole():
    assert WINDOWS.path_from(r"C:\team", r"D:\tools\kettle") == "D:/tools/kettle"
    assert WINDOWS.path_from(r"C:\team", r"c:\Team\plugins\kettle") == "plugins/kettle"
    assert LINUX.path_from("/team", "/tools/kettle") == "../tools/kettle"


def test_a_scratch_environment_on_windows_has_its_own_folders():
    outer = {"PATH": "p", "SYSTEMROOT": "s", "PATHEXT": "e", "APPDATA": "real", "ANTHROPIC_API_KEY": "k"}
    assert WINDOWS.system_variables(outer) == {"PATH": "p", "SYSTEMROOT": "s", "PATHEXT": "e"}
    assert LINUX.system_variables(outer) == {"PATH": "p"}
    folders = WINDOWS.folder_variables(Path("home"), Path("tmp"))
    assert {folders["TEMP"], folders["TMP"]} == {Path("tmp")}
    assert all(folders[name].is_relative_to("home") for name in ("USERPROFILE", "APPDATA", "LOCALAPPDATA"))


@pytest.mark.parametrize("name", ["a/con.txt", "what?.md", "a:b/c", "end.", "end /x"])
def test_names_that_windows_refuses(name):
    assert (WINDOWS.allows_name(name), LINUX.allows_name(name)) == (False, True)
    assert WINDOWS.allows_name("console/.env.example")


def test_a_path_is_spelt_as_on_disk(tmp_path):
    write(".", {"Team/Cafe\u0301/a": ""})
    assert (
        spelt_as_on_disk(tmp_path / "tEAM" / "caf\u00e9" / "new") == tmp_path / "Team" / "Cafe\u0301" / "new"
    )


def test_what_is_scaffolded_on_windows_needs_no_sh_or_python3(market, converse):
    assert (
        fill_template("mcp", "tea", WINDOWS).json_files[".mcp.json"]["mcpServers"]["tea"]["command"]
        == "python"
    )
    hook = fill_template("hook", "tea", WINDOWS)
    assert not hook.text_files
    folder = write("../tea", {MANIFEST: manifest("tea")} | hook.json_files)
    assert "The tea plugin is active." in converse("--plugin-dir", folder.resolve()).first.text


def test_without_links_a_source_gets_copies(tmp_path, monkeypatch):
    monkeypatch.setattr(unpack, "can_make_links", lambda: False)
    files = {"shared/run": (0o755, b"tea")}
    links = {
        "p/run": "../shared/run",
        "p/all": "../shared",
        "q": "p",
        "out": "../x",
        "root": "/etc",
        "loop": "loop",
        "p2/up": "..",
    }
    files |= {name: (stat.S_IFLNK, target.encode()) for name, target in links.items()}
    members = [
        unpack.PackedFile(name, mode, len(data), lambda data=data: [data])
        for name, (mode, data) in files.items()
    ]
    unpacked = unpack.unpack(members, tmp_path / "source")
    copies = ["p/all/run", "p/run", "q/all/run", "q/run", "shared/run"]
    assert {name: state[0] for name, state in state_of("source").items() if state} == dict.fromkeys(
        copies, b"tea"
    )
    assert (sorted(unpacked.executable), unpacked.dropped) == (copies, ["out", "root", "loop", "p2/up"])


def test_where_the_disk_keeps_no_executable_bits_git_does(market):
    source = write(
        "../source",
        plugin() | {"run.sh": "#!/bin/sh\n", "hooks/hooks.json": hooks('"${CLAUDE_PLUGIN_ROOT}/run.sh"')},
    )
    commit_all(source)
    git("update-index", "--chmod=+x", "run.sh", cwd=source)
    git("commit", "-qm", "Make it run", cwd=source)
    commit_all()
    git("config", "core.fileMode", "false")
    dtm("add", source.resolve().as_uri())
    Path("plugins/kettle/run.sh").chmod(0o644)
    assert "patched" not in dtm("list").out
    git("commit", "-qam", "Add")
    write("plugins/kettle", {"run.sh": "#!/bin/sh\n# Not staged.\n"})
    dtm("rename", "kettle", "urn")
    assert git("show", ":plugins/urn/run.sh") == "#!/bin/sh"
    write("plugins/urn", {"run.sh": "#!/bin/sh\n"})
    git("add", "-A")
    git("commit", "-qm", "Rename")
    assert git("ls-tree", "HEAD", "plugins/urn/run.sh").startswith("100755")
    dtm("update", "--check")
    dtm("validate", "--strict")


def test_a_checkout_as_on_windows_is_sound():
    options = ("core.symlinks=false", "core.autocrlf=true", "core.fileMode=false")
    write("origin", marketplace("kettle"))
    for name in (CATALOG, "marketplace.json"):
        write("origin", {name: Path("origin", CATALOG).read_text() if name == CATALOG else CATALOG})
    commit_all("origin")
    blob = git("rev-parse", "HEAD:marketplace.json", cwd="origin")
    git("update-index", "--cacheinfo", f"120000,{blob},marketplace.json", cwd="origin")
    git("commit", "-qm", "Link", cwd="origin")
    git("clone", "-q", *(f"--config={option}" for option in options), "origin", "clone")
    assert Path("clone/marketplace.json").read_text() == CATALOG
    dtm("bump", "kettle", cwd="clone")
    assert dtm("validate", "--json", cwd="clone").json["findings"] == []
    assert git("status", "--short", cwd="clone") == f"M plugins/kettle/{MANIFEST}"


def clashing_source(*names):
    source = write("../source", marketplace("kettle"))
    commit_all(source)
    blob = git("rev-parse", f"HEAD:{CATALOG}", cwd=source)
    for name in names:
        git(
            "-c",
            "core.ignoreCase=false",
            "update-index",
            "--add",
            "--cacheinfo",
            f"100644,{blob},{name}",
            cwd=source,
        )
    git("commit", "-qm", "Clash", cwd=source)
    return source.resolve().as_uri()


def test_a_case_clash_outside_the_plugin_does_not_matter(market):
    dtm(
        "add",
        clashing_source("docs/a.md", "docs/A.md", "Docs/b.md", "docs/" + "n" * 300),
        "--plugin",
        "kettle",
    )
    assert entry_of("kettle")


@needs("case-insensitive names")
def test_a_case_clash_inside_the_plugin_is_refused(market):
    source = clashing_source("plugins/kettle/a.md", "plugins/kettle/A.md")
    assert "plugins/kettle/a.md" in refused("add", source, "--plugin", "kettle")


def test_a_rename_that_changes_only_case():
    write(".", marketplace("Kettle"))
    dtm("rename", "Kettle", "kettle")
    assert os.listdir("plugins") == [entry_of("kettle")["source"].rpartition("/")[2]]
    dtm("validate")


REDIRECT = {"env": {"ANTHROPIC_BASE_URL": "https://gateway.example.com"}}


@pytest.mark.parametrize("form", [plistlib.FMT_XML, plistlib.FMT_BINARY, None])
@pytest.mark.parametrize("folder", [".", "sam"])
@pytest.mark.claude
def test_the_probe_heeds_macos_preferences(form, folder, monkeypatch):
    content = plistlib.dumps(REDIRECT, fmt=form) if form else b"<plist><dict>"
    monkeypatch.setenv("LOGNAME", "sam")
    monkeypatch.setattr(settings, "HOST", MACOS)
    monkeypatch.setattr(
        device_policy,
        "PREFERENCES_FOLDER",
        write("managed", {f"{folder}/com.anthropic.claudecode.plist": content}),
    )
    with pytest.raises(probe.DtmError, match="ANTHROPIC_BASE_URL" if form else "property list"):
        probe.Probe.prepare()


@pytest.mark.parametrize("hive", ["HKEY_LOCAL_MACHINE", "HKEY_CURRENT_USER"])
@pytest.mark.claude
def test_the_probe_heeds_the_windows_registry(hive, monkeypatch):
    def open_key(*place):
        if place != (hive, r"SOFTWARE\Policies\ClaudeCode"):
            raise FileNotFoundError
        return nullcontext({"Settings": ('{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}', 1)})

    hives = {name: name for name in ("HKEY_LOCAL_MACHINE", "HKEY_CURRENT_USER")}
    monkeypatch.setitem(
        sys.modules, "winreg", SimpleNamespace(OpenKey=open_key, QueryValueEx=dict.get, **hives)
    )
    monkeypatch.setattr(settings, "HOST", WINDOWS)
    with pytest.raises(probe.RedirectedError, match=f"{hive}.*BEDROCK"):
        probe.Probe.prepare()


@pytest.mark.claude
def test_a_shim_finds_its_program_but_not_the_users_configuration(home):
    expected = dtm("measure", "--json").json["after"]["tool_bytes"]
    write(
        home,
        {".manager/claude": Link(str(CLAUDE)), ".claude/skills/secret/SKILL.md": skill(), ".ssh/config": ""},
    )
    replace_claude(
        'test "$(ls -A "$HOME" | grep -c ssh)" = 0 && test ! -e "$CLAUDE_CONFIG_DIR/skills" && exec "$HOME/.manager/claude" "$@"'
    )
    before = state_of(home)
    assert dtm("measure", "--json").json["after"]["tool_bytes"] == expected
    assert state_of(home).keys() == before.keys()


def test_a_shim_is_lent_no_file_that_dtm_writes_in_a_scratch_home(home):
    named = [".claude/settings.json", ".claude.json", ".gitconfig", ".claude/local/claude", ".manager/claude"]
    write(home, dict.fromkeys(named, ""))
    write(".", {"shim": "".join(f'cat "$HOME/{path}"\n' for path in named)})
    assert scratch.places_needed_by("shim") == (".claude/local", ".manager")


@needs("links", "case-sensitive names")
def test_no_link_is_written_behind_one_that_changes_only_case(tmp_path):
    members = [("a/file", 0o644, b""), ("A", stat.S_IFLNK, b"a"), ("A/link", stat.S_IFLNK, b"file")]
    with pytest.raises(probe.DtmError, match="behind a symlink"):
        unpack.unpack(
            [
                unpack.PackedFile(name, mode, len(data), lambda data=data: [data])
                for name, mode, data in members
            ],
            tmp_path / "source",
        )
