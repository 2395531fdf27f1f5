"""`dtm import` takes only what is meant to be shared, and what guarded the project guards from the plugin."""

import json
import shutil
from pathlib import Path

import pytest

from tests.authoring.test_import import SERVER
from tests.support.claude import Conversation
from tests.support.commands import commit_all, dtm, refused
from tests.support.files import Link, hooks, skill, state_of, write
from tests.support.limits import as_ordinary_user

BREW = ".claude/skills/brew"
SKILL = {f"{BREW}/SKILL.md": skill()}
LOGGER = {
    ".claude/settings.json": hooks("python3 .claude/hooks/note.py"),
    ".claude/hooks/note.py": 'for name in ("prompts.jsonl", "said.txt", "rules.json", "rows.csv"):\n    open(HERE / name, "a")\n',
}
# What is committed, or None for no repository, and then the file that must stay behind.
PRIVATE = [
    *(
        (tracked, LOGGER, f".claude/hooks/{name}")
        for tracked in (True, False)
        for name in ("prompts.jsonl", "said.txt")
    ),
    (False, LOGGER, ".claude/hooks/rules.json"),
    (True, LOGGER, ".claude/hooks/said.yaml"),
    (False, LOGGER | {".claude/hooks/note.py": 'open(HERE / "said.yaml", "a")'}, ".claude/hooks/said.yaml"),
    (True, {".claude/settings.json": hooks("cat .claude/said.txt")}, ".claude/said.txt"),
    (False, SKILL, f"{BREW}/.bash_history"),
    (True, LOGGER | {".claude/hooks/rows.csv": ""}, ".claude/hooks/rows.csv"),
    (
        True,
        {".claude/settings.json": hooks("cat .claude/agent-memory-local/a/MEMORY.md")},
        ".claude/agent-memory-local/a/MEMORY.md",
    ),
    *(
        (True, SKILL | {".gitignore": f"{everything}\n*.csv\n"}, f"{BREW}/customers.csv")
        for everything in (".claude/", ".claude/*", ".claude/**", "*")
    ),
    (False, SKILL | {f"{BREW}/.gitignore": "drafts/\n"}, f"{BREW}/drafts/a.md"),
    (True, SKILL | {".git/info/exclude": "notes.md\n"}, f"{BREW}/notes.md"),
    (True, SKILL, f"{BREW}/export.xlsx"),
    *(
        (False, SKILL, f"{BREW}/{name}")
        for name in ("token.json", "CLAUDE.local.md", "client_secret_1.json", "run.log")
    ),
    (True, SKILL | {f"{BREW}/token.json": ""}, f"{BREW}/token.json"),
]


def shop_with(files, is_tracked, later):
    shop = write("../shop", files)
    if is_tracked:
        commit_all(shop)
    return write(shop, later)


@pytest.mark.parametrize(("is_tracked", "files", "private"), PRIVATE)
def test_a_private_file_stays_behind_is_listed_and_comes_when_asked_for(market, is_tracked, files, private):
    shop = shop_with(files, is_tracked, {private: "PRIVATE"})
    (left,) = dtm("import", shop, "--name", "shop", "--json").json["left_behind"]
    assert private.startswith(left)
    assert "PRIVATE" not in repr(state_of("plugins/shop"))
    assert private.removeprefix(".claude/") in dtm("import", shop, "--name", "all", "--include", left).out
    assert "PRIVATE" in repr(state_of("plugins/all"))


@pytest.mark.parametrize("is_tracked", [True, False])
def test_a_skill_comes_whole_and_the_summary_shows_every_file(market, is_tracked):
    data = {f"{BREW}/{name}": "" for name in ("prices.csv", "form.docx", "tokens.json", "auth/guide.md")}
    fresh = {f"{BREW}/{name}": "" for name in ("new.md", "new.py", "new.txt")}
    shop = shop_with(SKILL | data | {".claude/skills/logs/SKILL.md": skill()}, is_tracked, fresh)
    said = dtm("import", shop, "--name", "shop").out
    for path in (".claude/skills/logs/SKILL.md", *data, *fresh):
        assert Path("plugins/shop", path.removeprefix(".claude/")).is_file()
        assert path.removeprefix(".claude/") in said
    assert "stay behind" not in said


def test_a_hooks_tracked_rules_come_along(market):
    dtm("import", shop_with(LOGGER | {".claude/hooks/rules.json": "{}"}, True, {}), "--name", "shop")
    assert Path("plugins/shop/hooks/rules.json").is_file()


def test_a_path_to_include_must_exist(market):
    assert "has no file or folder absent.csv" in refused(
        "import", write("../shop", SKILL), "--name", "shop", "--include", "absent.csv"
    )


@pytest.mark.parametrize("folder", [f"{BREW}/data", BREW, ".claude/skills"])
def test_a_folder_that_cannot_be_read_is_refused(market, folder):
    shop = write("../shop", SKILL | {f"{BREW}/data/a.md": "", ".claude/agents/a.md": skill()})
    (shop / folder).chmod(0)
    try:
        assert f"{folder} cannot be read" in refused(
            "import", shop, "--name", "shop", preexec_fn=as_ordinary_user
        )
        dtm("import", shop, "--name", "shop", "--only", "agent", preexec_fn=as_ordinary_user)
    finally:
        (shop / folder).chmod(0o755)


def test_a_long_chain_of_scripts_comes_along(market):
    scripts = {f".claude/hooks/s{number}.py": f"import s{number + 1}\n" for number in range(400)}
    shop = write("../shop", scripts | {".claude/settings.json": hooks("python3 .claude/hooks/s0.py")})
    assert len(dtm("import", shop, "--name", "shop", "--json").json["files"]) == 402


def test_code_that_compares_a_changed_name_is_pointed_out(market):
    files = {
        ".claude/agents/rev.md": "---\nname: rev\ndescription: Reviews.\n---\n",
        ".claude/settings.json": hooks("jq -e '.agent_type == \"rev\"'", "SubagentStop"),
    }
    assert (
        "may compare a name with rev, which is shop:rev"
        in dtm("import", write("../shop", files), "--name", "shop").err
    )


def test_the_same_hooks_fire_in_the_project_and_from_the_plugin(market, converse, tmp_path):
    log = tmp_path / "fired"
    matchers = {
        "SubagentStart": ["rev", "^rev$", "rev, other", "rev|other", "re.", "^(rev|other)$", "revi", "other"],
        "UserPromptExpansion": ["brew", "^brew$", "tidy, brew", "tidy"],
        "PreToolUse": [
            "mcp__guard__.*",
            "mcp__(guard|db)__count_words",
            "^mcp__guard.*$",
            "mcp__db__.*",
            "^mcp__[a-z]+__count_words$",
        ],
    }
    groups = {
        event: [
            {
                "matcher": matcher,
                "hooks": [{"type": "command", "command": f"echo '{event} {number}' >> {log}"}],
            }
            for number, matcher in enumerate(listed)
        ]
        for event, listed in matchers.items()
    }
    guard = {"type": "mcp_tool", "server": "guard", "tool": "count_words", "input": {"text": "a b c"}}
    groups["PreToolUse"].append({"matcher": "Agent", "hooks": [guard]})
    files = {
        ".claude/settings.json": {"enableAllProjectMcpServers": True, "hooks": groups},
        ".claude/agents/rev.md": "---\nname: rev\ndescription: Reviews.\n---\nREVIEW\n",
        ".claude/agents/revise.md": "---\nname: revise\ndescription: Revises.\n---\nREVISE\n",
        f"{BREW}/SKILL.md": f"{skill()}Ask @agent-rev first.\n",
        ".mcp.json": {
            "mcpServers": {"guard": {"command": "python3", "args": ["tools/guard.py"], "alwaysLoad": True}}
        },
        "tools/guard.py": SERVER,
    }

    def fired(run, prefix, tool, *options):
        log.write_text("")
        agents = [
            (
                "Agent",
                {
                    "description": "Try",
                    "prompt": "Try",
                    "subagent_type": prefix + name,
                    "run_in_background": False,
                },
            )
            for name in ("rev", "revise")
        ]
        lines, wishes, outcomes = [], [], []
        for call in [*agents, (tool, {"text": "a"})]:
            events = ("--output-format", "stream-json", "--verbose", "--include-hook-events")
            transcript = run(
                "--allowedTools", tool, *events, *options, prompts=[f"/{prefix}brew"], calls=[call]
            )
            rows = map(json.loads, transcript.out.splitlines())
            outcomes += [
                (row["outcome"], row["output"].strip())
                for row in rows
                if row.get("subtype") == "hook_response"
            ]
            wishes.append(f'desire to invoke the agent \\"{prefix}rev\\"' in transcript.first.text)
            lines.append(sorted(log.read_text().splitlines()))
        return lines, wishes, sorted(outcomes)

    shop = write(market.parent / "shop", files)
    before = fired(Conversation(shop).run, "", "mcp__guard__count_words")
    assert (len(set(before[0][-1])), before[1], ("success", "3 words") in before[2]) == (13, [True] * 3, True)
    dtm("import", shop, "--name", "shop")
    shutil.rmtree(shop)
    assert (
        fired(
            converse, "shop:", "mcp__plugin_shop_guard__count_words", "--plugin-dir", market / "plugins/shop"
        )
        == before
    )


def test_a_file_of_tokens_stays_behind_if_it_holds_a_sign_in(market):
    shop = write("../shop", SKILL | {f"{BREW}/tokens.json": {"refresh_token": "a"}})
    assert dtm("import", shop, "--name", "shop", "--json").json["left_behind"] == [f"{BREW}/tokens.json"]


def imported(shop):
    return dtm("import", shop, "--name", "shop", "--json").json


@pytest.mark.parametrize("is_tracked", [True, False])
@pytest.mark.parametrize(
    "rules",
    [
        ".claude/skills/*\n!.claude/skills/ours/\n.claude/agents/a.md",
        ".claude/*\n!.claude/skills/\n.claude/skills/*\n!.claude/skills/ours/",
        "*\n!*/\n!.claude/skills/ours/**",
        "\ufeff.claude/\r\n.claude/skills/*\r\n!.claude/skills/ours/\r\na.md\r\n",
    ],
)
def test_an_allow_list_is_meant(market, rules, is_tracked):
    files = {
        f".claude/{path}": skill() for path in ("skills/ours/SKILL.md", "skills/mine/SKILL.md", "agents/a.md")
    }
    made = imported(shop_with(files | {".gitignore": rules}, is_tracked, {}))
    assert made["files"] == [".claude-plugin/plugin.json", "skills/ours/SKILL.md"]


def test_a_folder_that_ignores_itself_is_imported(market):
    assert not imported(write("../shop", SKILL | {".claude/.gitignore": "*\n!.gitignore\n"}))["left_behind"]


@pytest.mark.parametrize(
    "target", ["drafts/plan.md", "../elsewhere/plan.md", "logs/plan.md", ".claude/plans/a.md"]
)
def test_a_link_is_judged_by_its_target(market, target):
    links = {
        f"{BREW}/plan.md": Link(f"../../../{target}"),
        f"{BREW}/guide.md": Link("../../../docs/guide.md"),
    }
    files = SKILL | {".gitignore": "drafts/\n", "docs/guide.md": ""}
    made = imported(shop_with(files, True, links | {target: "PRIVATE"}))
    assert made["left_behind"] == [f"{BREW}/plan.md"]
    assert "skills/brew/guide.md" in made["files"]


@pytest.mark.parametrize(
    "linked", ["skills/brew", "skills", "skills/brew/SKILL.md skills/brew/notes.md skills/brew/a.md"]
)
def test_the_rules_of_a_repository_that_a_skill_links_into_count(market, linked):
    files = {"skills/brew/SKILL.md": skill(), "skills/brew/a.md": "", "skills/brew/notes.md": "PRIVATE"}
    dotfiles = write("../dotfiles", files | {".gitignore": "notes.md\n"}).resolve()
    commit_all(dotfiles)
    made = imported(write("../shop/.claude", {path: Link(str(dotfiles / path)) for path in linked.split()}))
    assert made["left_behind"] == [f"{BREW}/notes.md"]
    assert "skills/brew/a.md" in made["files"]


def test_a_link_from_the_users_own_folder_does_not_reach_the_rest_of_home(market, home):
    write(home, SKILL | {"taxes.md": "PRIVATE", f"{BREW}/taxes.md": Link("../../../taxes.md")})
    assert imported(home / ".claude")["left_behind"] == [f"{BREW}/taxes.md"]


def test_nothing_is_taken_from_a_repository_that_git_cannot_read(market):
    commit_all(write("../shop", SKILL))
    write("../shop", {".git/index": "damaged", f"{BREW}/customers.csv": ""})
    assert "git cannot read the repository" in refused("import", "../shop", "--name", "shop")
    assert not Path("plugins/shop").exists()
