"""Faults that show only when Claude Code runs a plugin, and that its files give away."""

import pytest

from tests.support.commands import commit_all, dtm
from tests.support.files import Script, hooks, marketplace, skill, write

ROOT = "${CLAUDE_PLUGIN_ROOT}"
USER_ONLY = {"commands/boil.md": "---\ndescription: Boils.\ndisable-model-invocation: true\n---\n"}


def rules_of(files):
    write(".", marketplace("kettle"))
    write("plugins/kettle", files)
    commit_all()
    return [finding["rule"] for finding in dtm("validate", "--json", code=None).json["findings"]]


def launcher(name, text):
    return {
        "hooks/hooks.json": hooks(f'{"sh" if name.endswith("sh") else "node"} "{ROOT}/hooks/{name}"'),
        f"hooks/{name}": text,
    }


@pytest.mark.parametrize(
    "files",
    [
        launcher("a.sh", 'cat | node "$(dirname "$0")/../dist/a.js"'),
        launcher(
            "a.sh",
            'set -e\nTOP="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"\nexec python3 "$TOP/dist/a.js"',
        ),
        launcher("a.js", 'const { run } = require("../dist/a");\nrun()'),
        launcher("a.mjs", 'import "../dist/a.js"'),
    ],
)
def test_a_launchers_target_must_be_committed(files):
    assert rules_of(files) == ["launcher-target-missing"]
    assert rules_of({"dist/a.js": "", ".gitignore": "dist/"}) == ["file-ignored"]
    assert rules_of({".gitignore": ""}) == []


@pytest.mark.parametrize(
    "files",
    [
        launcher("a.sh", f'npm run build\nnode "{ROOT}/dist/a.js"'),
        launcher("a.sh", f'if [ -f "{ROOT}/a.js" ]; then node "{ROOT}/a.js"; fi'),
        launcher("a.sh", f'node "{ROOT}/$1.js"'),
        launcher("a.js", 'try {\n  require("./optional")\n} catch {}'),
    ],
)
def test_a_launcher_may_build_its_target_or_do_without(files):
    assert rules_of(files) == []


@pytest.mark.parametrize(
    ("grant", "shell", "is_approved"),
    [
        (f"Bash({ROOT}/a.sh:*)", f'"{ROOT}/a.sh" now', True),
        (f"Bash(sh {ROOT}/a.sh)", f"sh {ROOT}/a.sh 2>/dev/null || true", True),
        ("Read", "ls | head -1", True),
        (f"Bash({ROOT}/a.sh)", f"{ROOT}/a.sh now", False),
        (f"Bash(sh {ROOT}/a.sh:*)", f'sh "{ROOT}/a.sh" now', False),
        ("Read", f"sh {ROOT}/a.sh", False),
    ],
)
def test_inline_shell_is_judged_as_claude_code_judges_it(grant, shell, is_approved, converse, tmp_path):
    from_plugin = {
        "a.sh": Script("#!/bin/sh\n"),
        "commands/a.md": f"---\ndescription: A.\nallowed-tools: {grant}\n---\nLOADED !`{shell}`",
    }
    assert rules_of(from_plugin) == ([] if is_approved else ["shell-not-approved"])
    options = (
        "--plugin-dir",
        tmp_path / "plugins/kettle",
        "--allowedTools",
        "Skill",
        "--permission-mode",
        "default",
    )
    assert ("LOADED" in converse(*options, calls=[("Skill", {"skill": "kettle:a"})]).last.text) == is_approved


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Call Skill(skill: "kettle:boil").', ["skill-not-callable"]),
        ("Use the Skill tool to run `boil`.", ["skill-not-callable"]),
        ("Never call Skill(kettle:boil). Ask the user to type /kettle:boil.", []),
        ("Call Skill(other:boil), or Skill(kettle:brew).", []),
    ],
)
def test_claude_cannot_call_a_skill_that_is_only_for_users(text, expected):
    assert rules_of(USER_ONLY | {"agents/a.md": skill() + text}) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [("x/a.sh", ["script-in-project"]), ("plugins/kettle/x/a.sh", ["script-in-project"]), ("lint.sh", [])],
)
def test_a_hook_may_run_the_projects_script_but_not_look_there_for_its_own(path, expected):
    assert rules_of({"x/a.sh": "", "hooks/hooks.json": hooks(f'sh "$CLAUDE_PROJECT_DIR/{path}"')}) == expected
