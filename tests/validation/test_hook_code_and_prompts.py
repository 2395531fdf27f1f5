"""Code and prompts that count on what Claude Code does not do, each beside its innocent twin."""

import pytest

from tests.support.commands import commit_all, dtm, git
from tests.support.files import CATALOG, MANIFEST, catalog, hooks, manifest, marketplace, skill, write
from tests.validation.test_rules import ROOT, rules, rules_with


def hook(command, files=None, **fields):
    return {"hooks/hooks.json": hooks(command, "SessionStart", **fields)} | (files or {})


def guard(name, code, before="", after=""):
    reader = {"sh": "sh", "py": "python3", "js": "node"}[name[-2:]]
    return hook(f"{before}{reader} {ROOT}/{name}{after}", {name: code})


def prompt(text):
    return {
        "commands/a.md": f"---\ndescription: A.\n---\n{text}",
        "agents/taster.md": "---\ndescription: T.\n---\n",
    }


def server(*args, command="node", **fields):
    return {".mcp.json": {"urn": {"command": command, "args": list(args), **fields}}, "urn.js": ""}


TWINS = {
    "hook-input-unset": [
        (hook('echo "$CLAUDE_TOOL_INPUT" | grep rm'), hook('TOOL_INPUT=$(cat); echo "$TOOL_INPUT"')),
        (hook('fmt "$FILE_PATH"'), hook('jq -r .x | { read -r FILE_PATH; fmt "$FILE_PATH"; }')),
        (hook('echo "${TOOL_INPUT:-}"'), hook('echo "${TOOL_INPUT:-$(cat)}"')),
        (guard("a.sh", 'TOOL_NAME="${TOOL_NAME:-}"'), guard("a.sh", "# Not $TOOL_NAME.\ntrue")),
        (guard("a.sh", "echo $TOOL_NAME"), guard("a.sh", "echo $TOOL_NAME", before="TOOL_NAME=x ")),
        (guard("a.sh", "echo $1", after=' "$TOOL_INPUT"'), guard("a.sh", "x=$(cat)", after=' "$TOOL_INPUT"')),
        (guard("a.py", 'os.getenv("TOOL_INPUT")'), guard("a.py", 'os.getenv("TOOL_INPUT") or sys.stdin')),
        (guard("a.js", "process.env.CLAUDE_TOOL_NAME"), guard("a.js", "process.env.CLAUDE_PROJECT_DIR")),
    ],
    "hook-needs-bash": [
        (hook("[[ -f a ]] && date"), hook("bash -c '[[ -f a ]] && date'")),
        (hook("[ a == b ]"), hook("[ a = b ]")),
        (hook("echo ${A/b/c}"), hook("echo ${A:-b/c} ${A##*/} $((1 + 2))")),
        (hook("which jq &>/dev/null"), hook("which jq >/dev/null 2>&1")),
        (hook("source .env"), hook(". .env; echo source")),
        (hook("jq . <<< 1"), hook("grep '[[:space:]]<<<'")),
        (hook("(( 1 ))"), hook("(date)")),
    ],
    "name-unscoped": [
        (prompt("subagent_type: taster"), prompt("subagent_type: kettle:taster")),
        (prompt('{"subagent_type": "taster"}'), prompt('{"subagent_type": "taster-2"}')),
        (prompt("Use `subagent_type` `taster`."), prompt("Never use `subagent_type` `taster`.")),
    ],
    "argument-overwrites": [
        (prompt("awk -F, '{print $2}' $ARGUMENTS"), prompt("awk -F, '{print $2}' stock")),
        (prompt("$ARGUMENTS\nawk '{\nprint $0 }'"), prompt("$ARGUMENTS\nawk '{ print $NF }' $1")),
        (prompt('$ARGUMENTS f() { local a="$1"; }'), prompt('$ARGUMENTS f() { local a="${1}"; }')),
    ],
    "example-runs": [(prompt("Write !`command` there."), prompt("```\nState: !`git status`\n```"))],
    "script-path": [
        (
            server("${CLAUDE_PLUGIN_ROOT:-.}/urn.js"),
            server("${CLAUDE_PLUGIN_ROOT}/urn.js") | hook('sh "${CLAUDE_PLUGIN_ROOT:-.}/a.sh"', {"a.sh": ""}),
        )
    ],
    "path-in-home": [
        (server("--store=/home/ann/tea"), server("run", "-w", "/home/node/tea", command="docker")),
        (server(env={"STORE": "C:\\Users\\ann\\tea"}), server(env={"STORE": "/Users/Shared/tea"})),
        (hook("python3 /Users/ann/a.py"), hook('python3 "$HOME/a.py"')),
    ],
    "file-not-loaded": [({"CLAUDE.md": ""}, {"CLAUDE.md": "", "CONTRIBUTING.md": ""})],
}


@pytest.mark.parametrize(
    ("rule", "wrong", "right"), [(rule, *pair) for rule in TWINS for pair in TWINS[rule]]
)
def test_a_fault_is_found_and_its_twin_is_clean(rule, wrong, right):
    assert rules_with(wrong) == [rule]
    assert rules_with(right) == []


def test_arguments_spare_the_forms_that_the_fix_names(converse, tmp_path):
    rules_with(prompt("$ARGUMENTS <$1> <$(1)> <${1}> <\\$1>"))
    call = ("Skill", {"skill": "kettle:a", "args": "green loose"})
    sent = converse("--plugin-dir", tmp_path / "plugins/kettle", "--allowedTools", "Skill", calls=[call])
    assert "<loose> <$(1)> <${1}> <$1>" in sent.last.text


@pytest.mark.parametrize(("name", "is_found"), [("taster", False), ("kettle:taster", True)])
def test_an_agent_is_found_only_by_its_full_name(name, is_found, converse, tmp_path):
    rules_with(prompt(""))
    call = ("Agent", {"subagent_type": name, "description": "Taste", "prompt": "Taste."})
    sent = converse("--plugin-dir", tmp_path / "plugins/kettle", "--allowedTools", "Agent", calls=[call])
    assert (f"'{name}' not found" not in sent.last.text) == is_found


@pytest.mark.parametrize("fields", [{}, {"shell": "bash"}])
def test_a_hooks_command_is_run_by_sh_even_if_it_asks_for_bash(fields, converse, tmp_path):
    rules_with(hook('echo "RUN-BY $0"', **fields))
    assert "RUN-BY /bin/sh" in converse("--plugin-dir", tmp_path / "plugins/kettle").last.text


@pytest.mark.parametrize(
    ("origin", "name", "expected"),
    [
        ("git@github.com:Tea/house.git", "other", []),
        ("https://github.com/tea/shop", "kettle", ["plugin-unlisted"]),
        (None, "kettle", []),
        (None, "other", ["plugin-unlisted"]),
    ],
)
def test_a_folder_may_be_listed_by_the_repositorys_own_address(origin, name, expected):
    source = {"source": "git-subdir", "url": "https://github.com/tea/house.git", "path": "./plugins/kettle"}
    commit_all(write(".", marketplace("kettle") | {CATALOG: catalog({"name": name, "source": source})}))
    if origin:
        git("remote", "add", "origin", origin)
    assert rules() == expected


@pytest.mark.parametrize(
    ("folder", "name", "expected"),
    [
        ("plugins/_template/", "pot", []),
        ("plugins/template-maker/", "pot", ["plugin-unlisted"]),
        ("", "kettle", []),
        ("", "pot", ["plugin-unlisted"]),
    ],
)
def test_a_template_or_a_second_manifest_is_not_meant_to_be_listed(folder, name, expected):
    write(".", marketplace("kettle") | {folder + MANIFEST: manifest(name), f"{folder}a.md": skill()})
    assert rules() == expected


def test_an_entry_may_give_what_plugin_json_lacks_or_cannot():
    assert rules_with({MANIFEST: manifest(version="", category="tea")}) == [
        "ignored-key",
        "manifest-incomplete",
    ]
    entry = {"name": "kettle", "source": "./plugins/kettle", "version": "1.0.0", "category": "tea"}
    write(".", {CATALOG: catalog(entry, metadata={"totalPlugins": 1})})
    assert rules() == []
    write(".", {CATALOG: catalog(entry, metadata={"pluginroot": "plugins"})})
    assert rules() == ["unknown-key"]


@pytest.mark.parametrize(
    ("source", "meant"),
    [
        ("github:tea/pot#v1", '{"source": "github", "repo": "tea/pot", "ref": "v1"}'),
        ("https://git.example/pot.git", '{"source": "url", "url": "https://git.example/pot.git"}'),
    ],
)
def test_the_fix_for_an_address_is_the_source_that_was_meant(source, meant):
    write(".", {CATALOG: catalog({"name": "pot", "source": source})})
    [finding] = dtm("validate", "--json", code=1).json["findings"]
    assert meant in finding["fix"]
