"""Rules at their edges, beyond the conformance cases."""

import pytest

from defer_tools_cli.validation.engine import validate
from defer_tools_cli.validation.target import find_target
from tests.support.commands import commit_all, dtm, git
from tests.support.files import (
    CATALOG,
    MANIFEST,
    REGISTER,
    Link,
    Script,
    catalog,
    hooks,
    manifest,
    marketplace,
    plugin,
    skill,
    under,
    write,
)

ROOT = '"${CLAUDE_PLUGIN_ROOT}"'


def rules(path="."):
    findings = validate(find_target(path, None, False)).findings
    return sorted({finding.rule for finding in findings if finding.severity != "note"})


def rules_with(files):
    write(".", marketplace("kettle") | under("plugins/kettle", files))
    return rules()


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (f"{ROOT}/ok.sh --flag", []),
        (f"sh {ROOT}/no\\ such.sh", ["script-missing"]),
        (f"x=$( (cd /) ; {ROOT}/none.sh ); {ROOT}/plain.sh", ["script-not-executable"]),
        (f"FOO=1 exec {ROOT}/plain.sh", ["script-not-executable"]),
        (f"echo a && {ROOT}/plain.sh || true", ["script-not-executable"]),
        (f"chmod +x {ROOT}/plain.sh; {ROOT}/plain.sh", []),
        (f"bash -eu {ROOT}/none.sh", ["script-missing"]),
        (f"python3 -u {ROOT}/none.py 2>/dev/null", ["script-missing"]),
        (f"uv run {ROOT}/none.py", ["script-missing"]),
        (f"cat | {ROOT}/OK.sh", ["script-missing"]),
        (f"{ROOT}/ok.sh; {ROOT}/none.sh", ["script-missing"]),
        (f"sh {ROOT}/../other/ok.sh", ["script-missing"]),
        (f"sh {ROOT}/sub/../ok.sh", []),
        (f"[ -f {ROOT}/none.sh ] && sh {ROOT}/none.sh", []),
        (f"if test -x {ROOT}/none.sh; then {ROOT}/none.sh; fi", []),
        (f". {ROOT}/none.env || true", []),
        (f"npm run build && node {ROOT}/dist/none.js", []),
        (f"echo x > {ROOT}/made.sh; sh {ROOT}/made.sh", []),
        (f"{ROOT}/bin/$(uname)/tool", []),
        (f"{ROOT}/$NAME.sh", []),
        (f"sh {ROOT}/*.sh", []),
        (f"node {ROOT}/node_modules/a/cli.js", []),
        (f"{ROOT}/ok.sh {ROOT}/output.log", []),
        (f"cd {ROOT} && ./ok.sh", []),
        ("sh -c '\"$CLAUDE_PLUGIN_ROOT\"/ok.sh'", []),
        ('"$CLAUDE_PROJECT_DIR"/ok.sh', []),
        ("./the-projects-own.sh", []),
        ("sh ok.sh", ["script-path"]),
        ("cat ok.sh | wc", []),
        (f"bash {ROOT}/none.sh || true", ["script-skipped"]),
        *(
            (f"{start} {ROOT}/none", ["script-missing"])
            for start in ("bash -e", "uv run --with a", "timeout 5", "npx -y tsx")
        ),
        ('sh "${CLAUDE_PLUGIN_ROOT}\\ok.sh"', ["script-path"]),
        ('sh "${CLAUDE_PLUGIN_DIR}/ok.sh"', ["script-path", "variable-unknown"]),
        ('echo "$CLAUDE_PLUGIN_OPTION_KEY ${CLAUDE_PLUGIN_MINE:-a}"', []),
        (f"{ROOT}/bom.sh", ["script-bom"]),
        ("sh '$CLAUDE_PLUGIN_ROOT/ok.sh'", ["script-path"]),
        ("echo $CLAUDE_PLUGIN_DATA", ["root-unquoted"]),
        ('echo "$(cat $CLAUDE_PROJECT_DIR/a)"', ["root-unquoted"]),
        ("true # $CLAUDE_PLUGIN_ROOT", []),
        ("cat <<EOF\n$CLAUDE_PLUGIN_ROOT/none.sh\nEOF", []),
        (f"sh {ROOT}/crlf-if.sh", ["script-crlf"]),
        (f"sh {ROOT}/crlf-flat.sh", []),
    ],
)
def test_shell_commands(command, expected):
    scripts = {
        "ok.sh": Script("#!/bin/sh\n"),
        "bom.sh": Script("\ufeff#!/bin/sh\n"),
        "plain.sh": "#!/bin/sh\n",
        "crlf-if.sh": "if true; then\r\n  echo\r\nfi\r\n",
        "crlf-flat.sh": "# nothing; done\r\necho done\r\n",
    }
    assert rules_with(scripts | {"hooks/hooks.json": hooks(command)}) == expected


@pytest.mark.parametrize(
    ("matcher", "expected"),
    [
        *(
            (matcher, [])
            for matcher in ("", "*", "Edit, Write", "mcp__db__.*", "Task(Create|Update)", "MultiEdit")
        ),
        *(
            (matcher, [])
            for matcher in (
                "(?<tool>Bash)",
                "[^]",
                r"\e",
                "^(?!Read).*$",
                "a{,2}",
                r"[\w-a]",
                "mcp__a__get_(b|c)",
                "SomethingNew",
            )
        ),
        *(
            (matcher, ["hook-matcher"])
            for matcher in (
                "*.py",
                "(Edit",
                "Edit)",
                "[a",
                "[z-a]",
                "mcp__a__b(foo)",
                "(?i)bash",
                "a*+",
                "Edit|Bash(git *)",
            )
        ),
        *((matcher, ["unknown-tool"]) for matcher in ("bash", "Edit|Wirte")),
    ],
)
def test_matchers(matcher, expected):
    group = {"matcher": matcher, "hooks": [{"type": "command", "command": "true"}]}
    assert rules_with({"hooks/hooks.json": {"hooks": {"PreToolUse": [group]}}}) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"commands/a.md": "---\ndescription: a\nallowed_tools: Read\n---\n"}, ["unknown-key"]),
        ({"commands/a.md": "---\ndescription: a\nallowed-tools: Bash(git:*), Reed\n---\n"}, []),
        ({"agents/a.md": "---\ndescription: a\ntools: [Read, WebFecth]\n---\n"}, ["unknown-tool"]),
        ({"commands/a.md": "---\ndescription: a\n"}, ["frontmatter-syntax"]),
        ({"commands/a.md": "# Title\n\n---\n\nText\n"}, ["description-missing"]),
        ({"agents/a/x.md": skill(), "agents/b/x.md": skill()}, []),
        ({"skills/README.md": "About.", "skills/shared/notes.md": "Notes."}, []),
        ({"command/a.md": skill()}, ["file-not-loaded"]),
        ({"command/a.md": skill(), "commands/a.md": skill()}, []),
        ({"skills/a/SKILL.md.txt": skill()}, ["component-misplaced"]),
        ({".claude/agents/a.md": skill()}, ["component-misplaced"]),
        ({".mcp.json": {"mcpServers": {}}}, []),
        ({"commands/a.md": "# Deploy\n\n---\nUsage: /deploy ENV\n"}, ["description-missing"]),
        ({"skills/SKILL.md": skill()}, ["component-misplaced"]),
        ({"CLAUDE.md": "Rules."}, ["file-not-loaded"]),
        ({"commands/a.md": Link("../../../../outside.md")}, ["link-broken"]),
        ({"docs": Link("/usr")}, ["file-dropped"]),
        ({".gitignore": "skills/\n"}, ["file-ignored"]),
        ({".gitignore": "*.md\n!SKILL.md\n"}, []),
        ({".mcp.json": {"a": {"command": "/opt/My Tools/server"}}}, []),
        ({".mcp.json": {"a": {"type": "http", "url": "http://localhost:3000"}}}, []),
        (
            {".mcp.json": {"a": {"type": "http", "url": "", "headers": {"X-Api-Key": "k" * 30}}}},
            ["mcp-insecure"],
        ),
        ({MANIFEST: manifest(engines={"claude-code": "new"})}, ["manifest-field"]),
        ({MANIFEST: manifest(dependencies=["kettle@^2.0.0"])}, ["dependency-range-unenforced"]),
        ({MANIFEST: manifest(dependencies=[{"name": "kettle", "version": "soon"}])}, ["dependency-version"]),
        ({MANIFEST: manifest(category="tea")}, ["ignored-key"]),
    ],
)
def test_plugin_files(files, expected):
    write("..", {"outside.md": skill()})
    assert rules_with(files) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"renames": {"a": "b", "b": "kettle", "c": "d", "d": None}}, []),
        ({"renames": {"a": "b"}}, ["rename-broken"]),
        ({"renames": {"a": "b", "b": "a"}}, ["rename-broken"]),
        (
            {"plugins": catalog("kettle", {"name": "Kettle", "source": "./plugins/kettle"})["plugins"]},
            ["entry-mismatch", "name-case-clash"],
        ),
        (
            {"plugins": [{"name": "a", "source": {"source": "url", "url": "https://u:p@example.com/a.git"}}]},
            ["plugin-unlisted", "source-credentials"],
        ),
    ],
)
def test_catalogs(fields, expected):
    write(".", marketplace("kettle") | {CATALOG: catalog("kettle") | fields})
    assert rules() == expected


@pytest.mark.parametrize(
    ("remote", "expected"),
    [
        ("https://github.com/anthropics/skills.git", []),
        ("git@github.com:anthropics/skills.git", []),
        ("https://github.com/anthropics-fans/skills.git", ["marketplace-name", "plugin-name"]),
        ("https://example.com/github.com/anthropics/skills", ["marketplace-name", "plugin-name"]),
    ],
)
def test_reserved_names_are_waived_for_anthropics_own_repositories(remote, expected):
    write(".", marketplace("claude-tea") | {CATALOG: catalog("claude-tea", name="agent-skills")})
    commit_all()
    git("remote", "add", "origin", remote)
    assert rules() == expected


def test_a_variable_without_braces_is_not_filled_in_where_there_is_no_shell():
    exec_form = hooks("sh", args=["$CLAUDE_PLUGIN_ROOT/a.sh"])
    assert rules_with({"a.sh": "", "hooks/hooks.json": exec_form}) == ["script-path"]


def test_an_ignored_file_that_git_tracks_is_only_a_warning():
    write(".", marketplace("kettle"))
    commit_all()
    assert rules_with({".gitignore": "skills/\n"}) == ["file-not-served"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ToolSearch", ["tool-list-invalid"]),
        ("Workflw", ["tool-list-name"]),
        ("CronList", ["tool-list-name"]),
        ("mcp__db__query", []),
    ],
)
def test_the_mods_list(market, name, expected):
    write(".", {REGISTER: (market / REGISTER).read_text().replace("'Workflow'", repr(name))})
    assert rules() == expected


def test_dtm_toml_adds_names_sets_severity_and_ignores_by_path():
    novel = {MANIFEST: manifest(colour="red"), "hooks/hooks.json": hooks("true", "Teatime"), "CLAUDE.md": ""}
    assert rules_with(novel) == ["file-not-loaded", "hook-event", "unknown-key"]
    settings = (
        '[known]\nevents = ["Teatime"]\nkeys = ["colour"]\n[validate.severity]\nfile-not-loaded = "error"\n'
    )
    write(".", {"dtm.toml": settings})
    assert [
        (finding["rule"], finding["severity"])
        for finding in dtm("validate", "--json", code=1).json["findings"]
    ] == [("file-not-loaded", "error")]
    dtm("validate", "--ignore", "file-not-loaded")
    write(
        ".",
        {"dtm.toml": settings + '[validate.ignore]\nfile-not-loaded = ["plugins/kettle"]\nnonsense = []\n'},
    )
    assert rules() == ["config-unknown"]
    write(".", {"dtm.toml": "format = 2"})
    assert "config-invalid" in rules()


@pytest.mark.parametrize("path", ["lone", f"lone/{MANIFEST}", "lone/.claude-plugin"])
def test_a_lone_plugin(path):
    write("lone", plugin(dependencies=["anything"]) | {"hooks/hooks.json": "{"})
    findings = dtm("validate", path, "--json", code=1).json["findings"]
    assert [(finding["file"], finding["plugin"]) for finding in findings] == [("hooks/hooks.json", "kettle")]


def test_a_plugin_in_a_marketplace_is_judged_with_its_entry_and_alone():
    write(".", marketplace("kettle", "pot") | {"plugins/pot/.mcp.json": "{"})
    write(".", {f"plugins/kettle/{MANIFEST}": manifest(dependencies=["absent"])})
    findings = dtm("validate", "plugins/kettle", "--json", code=1).json["findings"]
    assert [(finding["file"], finding["rule"]) for finding in findings] == [(MANIFEST, "dependency-missing")]


def test_a_marketplace_large_enough_for_several_processes_loses_no_finding():
    names = [f"p{number}" for number in range(900)]
    write(".", {CATALOG: catalog(*names)} | {f"plugins/{name}/.mcp.json": "{" for name in names})
    assert sorted(
        finding["plugin"] for finding in dtm("validate", "--json", code=1).json["findings"]
    ) == sorted(names)


@pytest.mark.parametrize(
    ("command", "expected"), [("pyright --stdio", ["lsp-invalid"]), ("/opt/my tools/pyright", [])]
)
def test_only_an_absolute_language_server_may_have_a_space(command, expected):
    assert (
        rules_with({".lsp.json": {"py": {"command": command, "extensionToLanguage": {".py": "python"}}}})
        == expected
    )


@pytest.mark.parametrize(("before", "expected"), [("", ["script-path"]), (f"PLUGIN_DIR={ROOT}; ", [])])
def test_another_tools_root_variable_is_unset_unless_the_command_sets_it(before, expected):
    assert rules_with({"a.sh": "", "hooks/hooks.json": hooks(f'{before}sh "$PLUGIN_DIR/a.sh"')}) == expected


@pytest.mark.parametrize(("imported", "is_refused"), [("type Stats", False), ("type Stats, readFile", True)])
def test_a_mod_may_import_only_types_from_node(imported, is_refused):
    code = f"import {{ {imported} }} from 'node:fs'\nexport const register = () => {{}}\n"
    assert bool(rules_with({"hooks/hooks.json": {"modules": ["./a.ts"]}, "hooks/a.ts": code})) == is_refused


@pytest.mark.parametrize(
    ("source", "is_ignored"),
    [
        ({"source": "archive", "url": "https://a.test/a.zip"}, False),
        ({"source": "github", "repo": "a/b"}, True),
    ],
)
def test_headers_apply_only_to_an_archive(source, is_ignored):
    write(".", {CATALOG: catalog({"name": "far", "source": source, "headers": {"Accept": "*/*"}})})
    assert ("ignored-key" in rules()) == is_ignored


def test_a_plugin_folder_may_be_a_symlink():
    write(
        ".",
        {CATALOG: catalog("kettle"), "plugins/kettle": Link("../kept/kettle")}
        | under("kept/kettle", plugin()),
    )
    assert "link-copied" not in [finding.rule for finding in validate(find_target(".", None, False)).findings]
