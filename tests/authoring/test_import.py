"""What worked in a project works from the plugin that `dtm import` makes of it."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.claude import Conversation, claude_plugin
from tests.support.commands import dtm, refused, serving
from tests.support.files import REPOSITORY, Script, hooks, read_json, skill, state_of, write

TOKEN = "ghp_" + "k3Jd8sLq0Pz7Xw2Vb5Nm9Rt4Yu6Io1AeGhCf"
SERVER = (REPOSITORY / "defer_tools_cli/authoring/templates/mcp/servers/server.py.tmpl").read_text()


def group(command, matcher=""):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]


@pytest.fixture
def project(market):
    settings = {
        "permissions": {"allow": ["Bash", "Skill", "mcp__words"]},
        "enableAllProjectMcpServers": True,
        "hooks": {
            "SessionStart": group('"$CLAUDE_PROJECT_DIR"/.claude/hooks/greet.sh'),
            "UserPromptSubmit": group("python3 scripts/remind.py data.txt"),
            "PostToolUse": group(f"API_TOKEN={TOKEN} sh ./.claude/hooks/after.sh", "mcp__words__.*"),
        },
    }
    files = {
        ".claude/settings.json": settings,
        ".claude/settings.local.json": hooks("echo LOCAL"),
        ".claude/hooks/greet.sh": Script(
            '#!/bin/sh\n. "$(dirname "$0")/lib.sh"\n. "$CLAUDE_PROJECT_DIR/.claude/shared/name.sh"\ngreet\n'
        ),
        ".claude/hooks/lib.sh": 'greet() { echo "HELLO-$NAME"; }\n',
        ".claude/shared/name.sh": "NAME=TEAM\n",
        ".claude/hooks/after.sh": "echo COUNTED >&2; exit 2\n",
        ".claude/skills/brew/SKILL.md": f"{skill()}!`sh .claude/skills/brew/timer.sh`\n",
        ".claude/skills/brew/timer.sh": "echo STEEPED\n",
        ".claude/skills/brew/.env": "LOCAL",
        ".claude/commands/git/tidy.md": "---\ndescription: Tidies.\n---\nTIDY\n",
        ".claude/agents/taster.md": "---\nname: taster\ndescription: Tastes.\npermissionMode: plan\n---\nTASTE\n",
        ".claude/rules/style.md": "Style.",
        "CLAUDE.md": "Rules.",
        "data.txt": "the project's own",
        "scripts/remind.py": "import wording\nprint(wording.TEXT)\n",
        "scripts/wording.py": "TEXT = 'REMINDED'\n",
        "scripts/unrelated.py": "",
        "tools/words.py": SERVER,
        ".mcp.json": {
            "mcpServers": {
                "words": {
                    "command": "python3",
                    "args": ["./tools/words.py"],
                    "env": {"GITHUB_TOKEN": TOKEN},
                    "alwaysLoad": True,
                }
            }
        },
    }
    return write(market.parent / "my shop", files)


def evidence(converse, prefix, tool, **options):
    agent = {
        "description": "Try",
        "prompt": "Try",
        "subagent_type": f"{prefix}taster",
        "run_in_background": False,
    }
    calls = [
        ("Skill", {"skill": f"{prefix}brew"}),
        ("Skill", {"skill": f"{prefix}git:tidy"}),
        (tool, {"text": "a b"}),
        ("Agent", agent),
    ]
    sent = "".join(
        result.text
        for result in converse("--allowedTools", f"Bash,Skill,{tool}", calls=calls, **options).requests
    )
    return [
        mark
        for mark in ("HELLO-TEAM", "REMINDED", "STEEPED", "TIDY", "2 words", "COUNTED", "TASTE")
        if mark in sent
    ]


def test_it_works_from_the_installed_plugin_once_the_project_is_gone(project, converse):
    worked = evidence(Conversation(project).run, "", "mcp__words__count_words")
    assert len(worked) == 7
    before = state_of(project)
    result = dtm("import", project, "--name", "shop")
    assert state_of(project) == before
    shutil.rmtree(project)
    copied = state_of("plugins/shop")
    assert not re.search(f"{TOKEN}|LOCAL|unrelated|project's own", repr(copied) + result.text)
    assert all(
        word in result.out
        for word in ("CLAUDE.md", ".claude/rules", "permissions", "permissionMode", "the hook SessionStart")
    )
    assert "Each user sets GITHUB_TOKEN" in result.err
    dtm("audit")
    with serving() as server:
        claude_plugin("marketplace", "add", server.url)
        claude_plugin("install", "shop@team")
    assert (
        evidence(converse, "shop:", "mcp__plugin_shop_words__count_words", env={"GITHUB_TOKEN": "x"})
        == worked
    )


def test_kinds_and_names_can_be_picked(project):
    dtm("import", project / ".claude", "--name", "shop", "--only", "agents,hook:SessionStart")
    assert {component["name"] for component in dtm("show", "shop", "--json").json["components"]} == {
        "taster",
        "SessionStart",
    }
    assert "Did you mean taster?" in refused("import", project, "--name", "other", "--only", "tastr")


def test_a_users_folder_gives_nothing_personal(market, home):
    personal = dict.fromkeys([".credentials.json", "projects/a/b.jsonl", "history.jsonl"], "PRIVATE")
    command = "sh ~/.claude/hooks/a.sh ~/.claude/.credentials.json $HOME/.claude/projects/a/b.jsonl"
    write(home / ".claude", personal | {"settings.json": hooks(command), "hooks/a.sh": "true"})
    dtm("import", home / ".claude", "--name", "mine")
    assert "PRIVATE" not in repr(state_of("plugins/mine"))
    assert read_json("plugins/mine/hooks/hooks.json")["hooks"]["Stop"][0]["hooks"][0]["command"].startswith(
        'sh "${CLAUDE_PLUGIN_ROOT}"/hooks/a.sh ~/'
    )


@pytest.mark.parametrize("inside", ["", ".claude"])
def test_add_points_to_import(project, inside):
    assert "dtm import" in refused("add", project / inside)


@pytest.mark.parametrize("before", [["--password", "a1b2c3d4e5f60718"], ["--password=a1b2c3d4e5f60718"]])
def test_no_secret_ends_up_in_the_name_of_a_variable(market, before):
    server = {"command": "db", "args": [*before, "postgres://app:Hn7cW3pYt5Bd@localhost/db"]}
    said = dtm(
        "import", write("../shop", {".mcp.json": {"mcpServers": {"db": server}}}), "--name", "shop"
    ).text
    written = Path("plugins/shop/.mcp.json").read_text()
    assert not re.search("a1b2c3d4e5f60718|Hn7cW3pYt5Bd", said + written, re.IGNORECASE)
    assert "postgres://app:${SHOP_DB_PASSWORD" in written


def import_shop(files):
    return dtm("import", write("../shop", files), "--name", "shop")


def servers(**named):
    return {".mcp.json": {"mcpServers": named}}


@pytest.mark.parametrize(
    ("approved", "shell"),
    [
        ("Read, Bash(./scripts/status.sh:*)", "!`./scripts/status.sh now`"),
        ("[Read, Bash(sh .claude/status.sh:*)]", "!`sh .claude/status.sh now`"),
        ('\r\n  - "Bash(sh scripts/status.sh)"\r\n  - Read', "```!\nsh scripts/status.sh\n```"),
    ],
)
def test_inline_shell_that_was_pre_approved_still_is(market, converse, approved, shell):
    script = Script("#!/bin/sh\necho ALL-WELL\n")
    command = f"---\nallowed-tools: {approved}\ndescription: Tells.\n---\n{shell}\n"
    import_shop(
        {".claude/commands/status.md": command, "scripts/status.sh": script, ".claude/status.sh": script}
    )
    shutil.rmtree("../shop")
    installed = shutil.copytree("plugins/shop", market.parent / "with a space")
    sent = converse(
        "--plugin-dir", installed, "--permission-mode", "default", prompts=["/shop:status"]
    ).requests
    assert "ALL-WELL" in sent[0].text


def test_a_skills_hook_brings_its_script(market):
    handlers = (
        "hooks:\n  Stop:\n    - hooks:\n        - type: command\n          command: ./scripts/check.sh\n"
    )
    import_shop(
        {
            ".claude/skills/brew/SKILL.md": f"---\ndescription: Tea.\n{handlers}---\n",
            "scripts/check.sh": Script(""),
        }
    )
    assert (
        r'"command": "\"${CLAUDE_PLUGIN_ROOT}\"/project/scripts/check.sh"'
        in Path("plugins/shop/skills/brew/SKILL.md").read_text()
    )
    assert Path("plugins/shop/project/scripts/check.sh").exists()


@pytest.mark.parametrize(
    "command",
    [
        "./scripts/check.sh",
        "'./scripts/check.sh'",
        '"./scripts/check.sh"',
        "|\n            true\n            ./scripts/check.sh",
        "sh\n          args: [scripts/check.sh]",
        "sh\n\n# A note.\n          args: [scripts/check.sh]",
        "sh\n          args: [-c, ./scripts/check.sh]",
    ],
)
def test_a_skills_hook_runs_from_the_plugin(market, converse, command):
    handler = f"        - type: command\n          command: {command}\n"
    # The hint is no strict YAML, so Claude Code reads all the fields on its second try.
    fields = f"hooks:\n  PostToolUse:\n    - hooks:\n{handler}argument-hint: [a] [b]\ndescription: Tea.\n"
    brew = f"---\n{fields}---\nBrew.\n"
    check = Script("#!/bin/sh\necho CHECKED >&2; exit 2\n")
    import_shop({".claude/skills/brew/SKILL.md": brew, "scripts/check.sh": check})
    shutil.rmtree("../shop")
    installed = shutil.copytree("plugins/shop", market.parent / "with a space")
    calls = [("Skill", {"skill": "shop:brew"}), ("Bash", {"command": "true"})]
    sent = converse("--plugin-dir", installed, "--allowedTools", "Bash,Skill", calls=calls).requests
    assert "CHECKED" in sent[-1].text


def test_a_server_that_starts_in_a_folder_answers_from_the_plugin(market, converse):
    start = {"command": "sh", "args": ["-c", "cd tools/words && python3 main.py"], "alwaysLoad": True}
    import_shop(servers(words=start) | {"tools/words/main.py": SERVER})
    shutil.rmtree("../shop")
    installed = shutil.copytree("plugins/shop", market.parent / "with a space")
    tool = "mcp__plugin_shop_words__count_words"
    sent = converse(
        "--plugin-dir", installed, "--allowedTools", tool, calls=[(tool, {"text": "a b"})]
    ).requests
    assert "2 words" in sent[-1].text


@pytest.mark.parametrize(
    ("files", "taken"),
    [
        (
            servers(db={"command": "uv", "args": ["--directory", "tools/db", "run", "main.py"]}),
            "project/tools/db/uv.lock",
        ),
        (servers(db={"command": "node", "args": ["tools/db/index.js"]}), "project/tools/common.js"),
        (servers(db={"command": "node", "args": ["tools/db/index.js"]}), "project/tools/db/package.json"),
        ({".claude/settings.json": hooks('cd "$CLAUDE_PROJECT_DIR/.claude/hooks" && ./a.sh')}, "hooks/a.sh"),
        ({".claude/settings.json": hooks("cat tools/guide.md")}, "project/tools/guide.md"),
        ({".claude/settings.json": hooks("cd tools && make")}, None),
        ({".claude/settings.json": hooks("bun tools; cat tools/db/package.json")}, None),
    ],
)
def test_what_a_command_starts_comes_along_and_what_it_works_on_does_not(market, files, taken):
    tools = dict.fromkeys(["tools/db/main.py", "tools/db/uv.lock", "tools/common.js", "tools/guide.md"], "")
    tools |= {
        "tools/db/index.js": 'require("../common")',
        "tools/db/package.json": {},
        ".claude/hooks/a.sh": Script(""),
    }
    import_shop(tools | files)
    assert Path("plugins/shop", taken).is_file() if taken else not Path("plugins/shop/project").exists()


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (
            servers(db={"command": "python3", "args": ["-m", "tools.db"]}) | {"tools/db.py": ""},
            "needs tools/db.py",
        ),
        (
            {".claude/settings.json": hooks("sh .claude/a/b.sh"), ".claude/a/b.sh": 'cd "${0%/*}/../.."'},
            "b.sh looks for",
        ),
        (
            {".claude/skills/brew/SKILL.md": skill(), ".claude/skills/brew/.env": ""},
            "brew/.env: private: a sign-in by its name. Keep it",
        ),
    ],
)
def test_what_stays_behind_is_named(market, files, said):
    assert said in import_shop(files).text


def test_no_secret_is_copied_from_a_skills_files_or_a_header(market):
    secret = "Zq8hun7er2xLw"
    files = {
        "SKILL.md": f"{skill()}Send `Authorization: Bearer {secret}`, or use postgres://app:{secret}@db/app.",
        "config.yaml": f"db:\n  password: {secret}\n",
        "config.ini": f"password = {secret}\n",
        "prod.env": f"A_PASSWORD={secret}\n",
        "dump.sh": f"mysql -uroot -p{secret} db\n",
        "a.py": f'password = "{secret}"\ntoken = oauth2_token\n',
        "a.ps1": f'$token = "{TOKEN}"'.encode("utf-16"),
    }
    web = {"type": "http", "url": "https://a.test", "headers": {"Cookie": f"a=b; id={secret}"}}
    local = {"command": "db", "env": {"HEADERS": f'{{"Authorization": "Bearer {secret}"}}'}}
    result = import_shop(
        {f".claude/skills/brew/{name}": text for name, text in files.items()} | servers(a=web, b=local)
    )
    assert secret not in repr(state_of("plugins/shop")) + result.text
    assert "token = oauth2_token" in Path("plugins/shop/skills/brew/a.py").read_text()
    assert ("a.ps1 holds a secret" in result.err, Path("plugins/shop/skills/brew/a.ps1").exists()) == (
        True,
        False,
    )


def test_different_secrets_never_share_a_variable(market):
    keys = {"a": "first-k3y", "b": "second-k3y", "c": "first-k3y"}
    import_shop(servers(**{name: {"command": name, "env": {"API_KEY": key}} for name, key in keys.items()}))
    written = read_json("plugins/shop/.mcp.json")["mcpServers"].values()
    assert [text["env"]["API_KEY"] for text in written] == ["${API_KEY}", "${SHOP_B_API_KEY}", "${API_KEY}"]


def test_broken_settings_are_refused_with_their_line(market):
    project = write("../shop", {".claude/settings.json": '{\n"hooks": {},\n}'})
    assert re.search(
        r"trailing comma.*Fix line [23]", refused("import", project, "--name", "shop"), re.DOTALL
    )


def test_a_workflow_is_offered_from_the_plugin_as_it_was_in_the_project(market, converse):
    script = "export const meta = { name: 'steep', description: 'STEEPS' }\nreturn 1\n"
    shop = write(market.parent / "shop", {".claude/workflows/a.js": script})
    assert "- steep: STEEPS" in Conversation(shop).run().first.text
    assert dtm("import", shop, "--name", "shop", "--json").json["to_remove"] == [".claude/workflows/a.js"]
    dtm("install", "shop")
    assert "- shop:steep: STEEPS" in converse().first.text


def test_a_skill_keeps_its_agent_and_an_agent_its_skill(market, converse):
    files = {
        ".claude/skills/review/SKILL.md": "---\ndescription: Reviews.\ncontext: fork\nagent: auditor\n---\nREVIEW\n",
        ".claude/skills/rules/SKILL.md": "---\ndescription: Rules.\n---\nHOUSE-RULES\n",
        ".claude/agents/money/a.md": "---\nname: auditor\ndescription: Audits.\nskills: [rules]\n---\nAUDITING\n",
    }

    def evidence_of(run, prefix, agent):
        forked = run(prompts=[f"/{prefix}review"]).first.text
        call = {"description": "Try", "prompt": "Try", "subagent_type": agent, "run_in_background": False}
        started = run(calls=[("Agent", call)]).requests[1].text
        return "AUDITING" in forked, "HOUSE-RULES" in started

    import_shop(files)
    assert evidence_of(Conversation(market.parent / "shop").run, "", "auditor") == (True, True)
    dtm("install", "shop")
    assert evidence_of(converse, "shop:", "shop:money:auditor") == (True, True)


def test_what_hooks_have_recorded_and_files_of_passwords_stay_behind(market):
    script = '. "$(dirname "$0")/lib.sh"\ncat >> "$(dirname "$0")/seen.txt"\n'
    command = 'sh .claude/hooks/a.sh | tee -a "$CLAUDE_PROJECT_DIR/.claude/said.txt"; cp a .claude/logs/b'
    private = ("said.txt", "hooks/seen.txt", "logs/b", "hooks/a.log", "skills/brew/.netrc")
    files = {f".claude/{name}": "PRIVATE" for name in private} | {
        ".claude/settings.json": hooks(command),
        ".claude/hooks/a.sh": script,
        ".claude/hooks/lib.sh": "",
        ".claude/skills/brew/SKILL.md": skill(),
    }
    assert ".netrc: private" in import_shop(files).out
    copied = state_of("plugins/shop")
    assert ("PRIVATE" in repr(copied), "hooks/lib.sh" in copied) == (False, True)
    assert "$CLAUDE_PROJECT_DIR/.claude/said.txt" in Path("plugins/shop/hooks/hooks.json").read_text()


@pytest.mark.claude
def test_a_folder_that_a_script_loops_over_comes_along(market):
    script = 'for each in "$(dirname "$0")"/checks.d/*.sh; do sh "$each" || exit 1; done\n'
    settings = hooks("sh .claude/hooks/all.sh")
    import_shop(
        {
            ".claude/settings.json": settings,
            ".claude/hooks/all.sh": script,
            ".claude/hooks/checks.d/10-x.sh": "",
        }
    )
    dtm("test", "shop", "--run-code")


def test_a_server_that_is_turned_off_is_taken_only_by_name(market):
    files = servers(old={"command": "old"}, new={"command": "new"})
    said = import_shop(files | {".claude/settings.json": {"disabledMcpjsonServers": ["old"]}}).out
    assert "old, which .claude/settings.json turns off" in said
    dtm("import", "../shop", "--name", "named", "--only", "old")
    taken = [list(read_json(f"plugins/{name}/.mcp.json")["mcpServers"]) for name in ("shop", "named")]
    assert taken == [["new"], ["old"]]


def test_variables_and_packages_that_stay_behind_are_named(market):
    settings = hooks("node .claude/hooks/a.js $REGION") | {"env": {"REGION": "north", "UNUSED": "1"}}
    package = {"dependencies": {"tidy": "1.0.0"}}
    warned = import_shop(
        {".claude/settings.json": settings, ".claude/hooks/a.js": "", ".claude/hooks/package.json": package}
    ).err
    assert [word in warned for word in ("uses REGION", "UNUSED", "package.json has dependencies")] == [
        True,
        False,
        True,
    ]


def test_a_secret_as_a_default_or_in_markup_is_not_copied(market):
    password = "tr0ub4dor3x"
    files = servers(db={"command": "db", "env": {"API_TOKEN": f"${{OWN:-{password}}}"}}) | {
        ".claude/skills/brew/SKILL.md": f"{skill()}- **Password:** {password}\n- Password: `{password}`\n",
        ".claude/skills/brew/db.xml": f"<dbPassword>{password}</dbPassword>",
    }
    result = import_shop(files)
    assert password not in repr(state_of("plugins/shop")) + result.text
    assert read_json("plugins/shop/.mcp.json")["mcpServers"]["db"]["env"] == {"API_TOKEN": "${OWN}"}
    assert "at mcpServers.db.env.API_TOKEN, was not copied. Each user sets OWN." in result.err
