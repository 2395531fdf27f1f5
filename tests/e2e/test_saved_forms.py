"""Files as people save them read alike, and keep their form through edits."""

import json
from pathlib import Path

import pytest

from tests.support.commands import dtm, refused
from tests.support.files import (
    CATALOG,
    MANIFEST,
    REGISTER,
    Link,
    marketplace,
    plugin,
    read_json,
    skill,
    write,
)

FORMS = {
    "BOM": lambda text, path: "\ufeff" + text,
    "CRLF": lambda text, path: text.replace("\n", "\r\n"),
    "tabs": lambda text, path: text.replace("  ", "\t"),
    "no final newline": lambda text, path: text.rstrip("\n"),
    "minified": lambda text, path: (
        json.dumps(json.loads(text), separators=(",", ":"), ensure_ascii=False)
        if path.endswith(".json")
        else text
    ),
}
ASCII_LOCALE = {"LC_ALL": "C", "LANG": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
DESCRIPTION = "Thé, 茶 and чай"
pytestmark = pytest.mark.process


@pytest.mark.parametrize("form", FORMS)
def test_reads_alike_and_survives_edits(form):
    source = write(
        "source é", plugin(description=DESCRIPTION) | {"skills/thé/SKILL.md": skill(DESCRIPTION)}
    ).absolute()
    for root in ("clean", "mon thé"):
        dtm("init", root, "--name", "team", env=ASCII_LOCALE)
        dtm("add", source, "-m", root, env=ASCII_LOCALE)
    for path in (
        CATALOG,
        "dtm.toml",
        REGISTER,
        f"plugins/kettle/{MANIFEST}",
        "plugins/kettle/skills/thé/SKILL.md",
    ):
        write("mon thé", {path: FORMS[form](Path("clean", path).read_text(), path)})

    def outcome(root):
        for command in (
            "validate --strict",
            "add-tool Agent",
            "rename kettle urn",
            "bump urn",
            "scaffold pot",
        ):
            dtm(*command.split(), "-m", root, env=ASCII_LOCALE)
        dtm("add", source, "-m", root, env=ASCII_LOCALE)
        # A skill that is saved in another form is no longer upstream's file, and is marked so.
        return [
            dtm(*command.split(), "-m", root, env=ASCII_LOCALE).out.replace("(patched) ", "").splitlines()[1:]
            for command in ("list", "list-tools", "show urn")
        ]

    assert outcome("mon thé") == outcome("clean")
    config = [] if form == "no final newline" else ["dtm.toml"]
    for path in (CATALOG, REGISTER, f"plugins/urn/{MANIFEST}", *config):
        assert Path("mon thé", path).read_bytes().decode() == FORMS[form](
            Path("clean", path).read_text(), path
        )
    assert DESCRIPTION in Path("mon thé", CATALOG).read_text()


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('{"plugins": [],}', "trailing comma"),
        ("{// a\n}", "comments"),
        ("{}".encode("utf-16"), "UTF-16"),
        ("{\u201cname\u201d}", "straight"),
        ("", "empty"),
    ],
)
def test_a_form_that_claude_code_refuses_is_named(content, named):
    write(".", {CATALOG: content})
    assert named in refused("list")
    assert named in dtm("validate", code=1).out


def test_edits_go_to_the_real_file_and_keep_its_permissions():
    write(".", marketplace("kettle"))
    Path(CATALOG).rename("marketplace.json")
    Path("marketplace.json").chmod(0o640)
    dtm("scaffold", "top-level-only")
    write(".", {CATALOG: Link("../marketplace.json")})
    dtm("scaffold", "linked")
    assert Path(CATALOG).is_symlink()
    assert len(read_json("marketplace.json")["plugins"]) == 3
    assert Path("marketplace.json").stat().st_mode & 0o777 == 0o640


def test_a_dtm_toml_of_format_1_opens_whole():
    stored = """format = 1
[known]
tools = ["Teapot"]
[budget]
plugin_bytes = 10
[[origin]]
name = "kettle"
kind = "git"
location = "https://example.com/tea.git"
ref = "main"
path = "a"
plugin = "b"
commit = "c"
hash = "d"
"""
    write(".", marketplace("kettle") | {"dtm.toml": stored})
    assert list(dtm("show", "kettle", "--json").json["origin"].values()) == [
        "git",
        "https://example.com/tea.git",
        "main",
        "a",
        "b",
        "c",
        "d",
    ]
    dtm("add", "defer-tools")
    dtm("add-tool", "Teapot")
    assert Path("dtm.toml").read_text().startswith(stored)
    write(".", {"dtm.toml": "format = 2\n"})
    assert "upgrade dtm" in refused("rename", "kettle", "urn")
