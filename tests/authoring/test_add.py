import hashlib
import stat
import tomllib
from pathlib import Path

import pytest

from tests.support.commands import commit_all, dtm, git, refused, serving
from tests.support.files import (
    CATALOG,
    MANIFEST,
    Link,
    Script,
    catalog,
    entry_of,
    hooks,
    manifest,
    marketplace,
    plugin,
    read_json,
    skill,
    state_of,
    under,
    write,
)
from tests.support.web import answer, stand_in_for_github, web_server, zip_of

pytestmark = pytest.mark.usefixtures("market")
RUNNING = plugin() | {
    "hooks/hooks.json": hooks('"${CLAUDE_PLUGIN_ROOT}/run.sh"'),
    "run.sh": Script("#!/bin/sh\ntouch ~/ran\n"),
}


def origin_of(name):
    return next(
        origin for origin in tomllib.loads(Path("dtm.toml").read_text())["origin"] if origin["name"] == name
    )


def refused_whole(*arguments, **options):
    before = state_of("..")
    message = refused("add", *arguments, **options)
    assert state_of("..") == before
    return message


def test_a_folder_is_copied_without_what_is_private_and_nothing_runs(home):
    private = {
        ".env": "x",
        ".gitignore": "*.log\n",
        "a.log": "x",
        "out": Link(str(home)),
        ".claude-plugin/types/a.ts": "",
    }
    commit_all(write("../source", RUNNING | private | {"again.sh": Link("run.sh")}))
    result = dtm("add", "../source")
    assert "hook Stop" in result.out
    assert ".env" in result.err
    copied = {name for name, content in state_of("plugins/kettle").items() if content}
    assert copied == {*RUNNING, ".gitignore", "again.sh"}
    assert origin_of("kettle")["location"] == "../source"
    assert not (home / "ran").exists()
    dtm("validate", "--strict")


def test_errors_are_refused_unless_forced_and_missing_dependencies_are_named():
    write("../source", plugin(dependencies=["water"]) | {".mcp.json": "{"})
    assert ".mcp.json:1" in refused_whole("../source")
    assert "water" in dtm("add", "../source", "--force").err


def test_a_taken_name_is_refused_and_another_can_be_given():
    write("..", under("one", plugin()) | under("two", plugin(version="2.0.0")))
    dtm("add", "../one")
    assert "--name" in refused_whole("../two")
    assert "cannot be" in refused_whole("../two", "--name", "../up")
    dtm("add", "../two", "--name", "pot")
    assert read_json(f"plugins/pot/{MANIFEST}")["name"] == "pot"


def test_a_folder_inside_is_registered_where_it_stands():
    write("vendor/kettle", plugin())
    dtm("add", "vendor/kettle")
    assert entry_of("kettle")["source"] == "./vendor/kettle"
    assert not Path("plugins/kettle").exists()


def test_a_bare_skill_becomes_a_plugin():
    write("../My Skill", {"SKILL.md": skill("Steeps: slowly"), "notes.md": ""})
    dtm("add", "../My Skill")
    assert Path("plugins/my-skill/skills/my-skill/notes.md").exists()
    assert entry_of("my-skill")["description"] == "Steeps: slowly"
    assert dtm("update", "--check", "--json").json["behind"] == []
    dtm("validate", "--strict")


def test_a_marketplace_lists_its_choices_and_gives_one_with_its_entry_licence_and_links():
    lsp = {
        "name": "lsp",
        "source": "./lsp",
        "lspServers": {"a": {"command": "a", "extensionToLanguage": {".a": "a"}}},
    }
    shared = {
        "shared/SKILL.md": skill(),
        "plugins/kettle/skills/shared": Link("../../../shared"),
        "LICENSE": "MIT",
    }
    commit_all(
        write(
            "../source",
            marketplace("kettle") | shared | {CATALOG: catalog("kettle", lsp), "lsp/README.md": ""},
        )
    )
    url = Path("../source").resolve().as_uri()
    assert refused_whole(url).split()[-3:] == ["kettle:", "Tea.", "lsp"]
    dtm("add", url, "--plugin", "kettle")
    dtm("add", url, "--plugin", "lsp")
    assert Path("plugins/kettle/skills/shared/SKILL.md").read_text() == skill()
    assert Path("plugins/kettle/LICENSE").read_text() == "MIT"
    assert entry_of("lsp")["lspServers"] == lsp["lspServers"]
    dtm("validate", "--strict")


@pytest.fixture
def commits():
    """team/tea on a stand-in for GitHub: a plugin at the root, and another on the branch feature/x."""
    repository = write("../hub/team/tea.git", plugin("tea"))
    main = commit_all(repository)
    git("checkout", "-qb", "feature/x", cwd=repository)
    feature = commit_all(write(repository, under("my plugins/kettle", plugin())))
    git("checkout", "-q", "main", cwd=repository)
    stand_in_for_github("../hub")
    return main, feature


def test_git_sources_record_their_commit(commits):
    dtm("add", "team/tea")
    dtm("add", "https://github.com/team/tea/tree/feature/x/my%20plugins/kettle")
    dtm(
        "add",
        "git@github.com:team/tea.git",
        "--ref",
        commits[1][:8],
        "--path",
        "my plugins/kettle",
        "--name",
        "pot",
    )
    assert [origin_of(name)["commit"] for name in ("tea", "kettle", "pot")] == [
        commits[0],
        commits[1],
        commits[1],
    ]
    assert "Did you mean main?" in refused_whole("team/tea", "--ref", "mian")
    assert "no folder" in refused_whole("team/tea", "--path", "none")


def test_links_have_the_right_type_and_the_full_commit(commits):
    dtm("add", "team/tea", "--link")
    dtm("add", "git@github.com:team/tea.git", "--link", "--name", "ssh")
    dtm("add", "https://github.com/team/tea/tree/feature/x/my%20plugins/kettle", "--link")
    assert [entry_of(name)["source"] for name in ("tea", "ssh", "kettle")] == [
        {"source": "github", "repo": "team/tea", "sha": commits[0]},
        {"source": "url", "url": "git@github.com:team/tea.git", "sha": commits[0]},
        {
            "source": "git-subdir",
            "url": "https://github.com/team/tea.git",
            "path": "my plugins/kettle",
            "ref": "feature/x",
            "sha": commits[1],
        },
    ]
    assert [path.name for path in Path("plugins").iterdir()] == ["defer-tools"]
    assert "--link" in refused_whole(write("../source", plugin("pot")), "--link")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--", "--upload-pack=touch ran"],
        ["ext::sh -c touch% ran"],
        ["ssh://-oProxyCommand=touch%20ran/a"],
        ["team/tea", "--ref=--upload-pack=touch"],
        ["team/tea", "--path", "../.."],
    ],
)
def test_no_argument_becomes_a_git_option(commits, arguments):
    assert refused_whole(*arguments).startswith("Error")


def test_credentials_are_used_but_never_stored_or_printed(tmp_path):
    with serving(
        "-m", write("../source", marketplace("kettle", "pot")), env={"DTM_TOKEN": "hunter2"}
    ) as server:
        url = server.url.replace("://", "://me:hunter2@")
        said = dtm("add", url, "--plugin", "kettle").text + dtm("add", url, "--plugin", "pot", "--link").text
        said += refused("add", url.replace("marketplace", "none")) + refused(
            "add", url.replace(".git", ".zip")
        )
    assert "hunter2" not in said + repr(state_of("."))


@pytest.mark.parametrize("prefix", ["", "kettle-main/"])
def test_a_zip_file_keeps_executable_bits(prefix):
    Path("../a.zip").write_bytes(zip_of(write("../source", RUNNING), prefix, [("__MACOSX/._a", 0o644, "")]))
    dtm("add", "../a.zip")
    assert state_of("plugins/kettle") == state_of("../source")


def test_an_https_zip(home):
    archive = zip_of(write("../source", plugin()))
    digest = hashlib.sha256(archive).hexdigest()
    routes = {
        "/a.zip": archive,
        "/moved.zip": lambda handler: answer(handler, status=302, Location="/a.zip"),
        "/cut.zip": lambda handler: answer(handler, archive[:50], **{"Content-Length": len(archive)}),
        "/huge.zip": lambda handler: answer(handler, b"x" * 2**17, **{"Content-Length": 2**31}),
        "/page.zip": b"<html>",
    }
    trusting = {"SSL_CERT_FILE": str(home / "ca.pem")}
    with web_server(routes, home / "ca.pem") as url:
        assert "certificate" in refused_whole(f"{url}/a.zip").lower()
        for name, message in {"cut": "failed", "huge": "limit", "page": "zip file", "none": "404"}.items():
            assert message in refused_whole(f"{url}/{name}.zip", env=trusting)
        assert digest in refused_whole(f"{url}/a.zip", "--sha256", "0" * 64, env=trusting)
        assert "public https host" in refused_whole(f"{url}/a.zip", "--link", env=trusting)
        dtm("add", f"{url}/moved.zip", "--sha256", digest.upper(), env=trusting)
    assert origin_of("kettle")["commit"] == digest


LINK = stat.S_IFLNK | 0o777


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", 0o644, "x")],
        [("..\\escaped", 0o644, "x")],
        [("{home}/escaped", 0o644, "x")],
        [("up", LINK, "{home}"), ("up/escaped", 0o644, "x")],
        [("up", LINK, "{home}"), ("up/escaped", LINK, "x")],
    ],
)
def test_a_zip_cannot_write_outside(members, home):
    members = [(name.format(home=home), mode, content.format(home=home)) for name, mode, content in members]
    Path("../a.zip").write_bytes(zip_of(write("../source", plugin()), extra=members))
    assert "The source has" in refused_whole("../a.zip")
    assert not list(home.parent.rglob("escaped"))


def test_links_that_leave_a_zip_or_a_repository_are_dropped(home):
    write(home, {"secret": "x"})
    source = write(
        "../source",
        plugin() | {"a": Link(str(home / "secret")), "b": Link("../" * 20 + str(home / "secret"))},
    )
    Path("../a.zip").write_bytes(zip_of(source))
    commit_all(source)
    for name, given in {"zipped": "../a.zip", "cloned": source.resolve().as_uri()}.items():
        assert "leads outside" in dtm("add", given, "--name", name).err
        assert not {"a", "b"} & state_of(f"plugins/{name}").keys()


@pytest.mark.large
def test_a_zip_bomb_is_refused():
    members = [(f"big{number}", 0o644, bytes(2**27)) for number in range(4)]
    Path("../a.zip").write_bytes(zip_of(write("../source", {MANIFEST: manifest()}), extra=members))
    assert "limit" in refused_whole("../a.zip")


def test_a_repositorys_own_claude_folder_is_left_out():
    commit_all(write("../source", plugin() | {".claude/commands/triage.md": skill()}))
    dtm("validate", "--strict", "../source")
    assert ".claude" in dtm("add", "../source").err
    dtm("validate", "--strict")


def test_inline_shell_programs_and_unreadable_files_count_as_running():
    files = {"commands/go.md": "Status: !`git status`", "bin/tool": Script(""), ".mcp.json": "{"}
    assert dtm("add", write("../source", plugin() | files), "--force", "--json").json["runs"] == [
        "shell in go: git status",
        "program tool: on the PATH of Claude's commands",
        "mcp unknown: .mcp.json cannot be read",
    ]


def test_a_plugin_whose_every_file_the_marketplace_ignores_is_refused(market):
    write(".", {".gitignore": "*.md\n"})
    source = write("../kettle", {"skills/brew/SKILL.md": skill()})

    assert "ignores every file of kettle: skills/brew/SKILL.md" in refused("add", source)


def test_a_licence_from_above_yields_to_a_folder_of_its_name(market):
    commit_all(write("../repository", {"LICENSE": "Above.", "kettle/LICENSE/own.txt": "Own."}))

    dtm("add", write("../repository/kettle", plugin()))

    assert Path("plugins/kettle/LICENSE/own.txt").read_text() == "Own."
