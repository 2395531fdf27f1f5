import difflib
from pathlib import Path

import pytest

from tests.support.commands import dtm, refused
from tests.support.files import (
    CATALOG,
    MANIFEST,
    Link,
    catalog,
    entry_of,
    manifest,
    marketplace,
    plugin,
    read_json,
    state_of,
    under,
    write,
)


def renames():
    return read_json(CATALOG).get("renames")


def test_rename_reaches_every_place():
    needs = ["kettle", "kettle@teahouse@^1.0.0", {"name": "kettle", "version": "^1.0.0"}, "kettle@other"]
    entry = {"name": "far", "source": {"source": "github", "repo": "a/b"}, "dependencies": ["kettle"]}
    write(
        ".", marketplace("kettle", "pot") | {f"plugins/pot/{MANIFEST}": manifest("pot", dependencies=needs)}
    )
    write(".", {CATALOG: catalog("kettle", "pot", entry, allowCrossMarketplaceDependenciesOn=["other"])})
    write(
        ".",
        {
            "plugins/kettle/.env": "mine",
            "dtm.toml": '[validate.ignore] # why\nunknown-key = ["plugins/kettle/*"]\n',
        },
    )
    dtm("rename", "kettle", "urn")
    assert read_json(f"plugins/pot/{MANIFEST}")["dependencies"] == [
        "urn",
        "urn@teahouse@^1.0.0",
        {"name": "urn", "version": "^1.0.0"},
        "kettle@other",
    ]
    assert entry_of("far")["dependencies"] == ["urn"]
    assert Path("plugins/urn/.env").read_text() == "mine"
    assert Path("dtm.toml").read_text() == '[validate.ignore] # why\nunknown-key = ["plugins/urn/*"]\n'
    dtm("validate", "--strict")
    assert "renamed to urn" in refused("show", "kettle")


def test_chains_stay_valid_and_keep_their_meaning():
    write(".", marketplace("a"))
    dtm("rename", "a", "b")
    dtm("rename", "b", "a")
    assert renames() == {"b": "a"}
    dtm("rename", "a", "c")
    dtm("scaffold", "a")
    assert renames() == {"b": "c"}
    dtm("remove", "c")
    assert renames() == {"b": "c", "c": None}
    dtm("add", "plugins/c")
    assert renames() == {"b": "c"}
    dtm("validate", "--strict")


def test_remove_keeps_the_folder_unless_told_and_refuses_a_needed_plugin():
    write(
        ".",
        marketplace("kettle", "pot") | {f"plugins/pot/{MANIFEST}": manifest("pot", dependencies=["kettle"])},
    )
    assert "dependency of pot" in refused("remove", "kettle")
    dtm("remove", "pot")
    before = state_of("plugins/kettle")
    backup = dtm("remove", "kettle", "--delete", "--json").json["backup"]
    assert [path.name for path in Path("plugins").iterdir()] == ["pot"]
    assert state_of(f"{backup}/plugins/kettle") == before


@pytest.mark.parametrize(
    ("sources", "links"),
    [
        (["./"], {}),
        (["./tea", "./tea/"], {}),
        (["./tea", "./tea/skills"], {}),
        (["./tea", "./other"], {"other/skills": Link("../tea/skills")}),
        (["./link"], {"link": Link("../outside")}),
    ],
)
def test_a_root_shared_or_outside_folder_is_never_moved_or_deleted(sources, links):
    entries = [{"name": f"p{number}", "source": source} for number, source in enumerate(sources)]
    skills = {"skills/a/SKILL.md": ""}
    write("outside", skills)
    write("market", {CATALOG: catalog(*entries)} | under("tea", skills) | links)
    before = state_of(".").keys()
    assert "stays" in dtm("rename", "p0", "urn", "-m", "market").err
    assert "stays" in dtm("remove", "urn", "--delete", "-m", "market").err
    assert state_of(".").keys() == before


def test_on_a_large_catalog_each_command_changes_only_its_own_lines():
    others = [
        f'    {{ "name": "p{n}",  "source": {{"source":"github", "repo":"a/caf\\u00e9"}} }},\n'
        for n in range(285)
    ]
    own = '    { "name": "kettle", "source": "./plugins/kettle", "version": "1.0.0" },\n'
    entries = "".join([*others[:100], own, *others[100:]]).removesuffix(",\n")
    text = f'{{\n  "name": "teahouse",\n  "renames": {{ "x": null }},\n  "plugins": [\n{entries}\n  ]\n}}\n'
    write(".", {CATALOG: text} | under("plugins/kettle", plugin()))

    def changed_by(*arguments):
        before = Path(CATALOG).read_text().splitlines()
        dtm(*arguments)
        diff = difflib.unified_diff(before, Path(CATALOG).read_text().splitlines(), n=0)
        return [line[0] + line[1:].strip() for line in list(diff)[2:] if line[0] in "+-"]

    assert changed_by("bump", "kettle") == ["-" + own.strip(), "+" + own.strip().replace("1.0.0", "1.0.1")]
    assert len(changed_by("rename", "kettle", "urn")) == 4
    assert len(changed_by("remove", "urn")) == 3
    assert [line[0] for line in changed_by("scaffold", "new")].count("-") == 1


def test_rename_warns_of_old_prefixes_and_of_a_reused_name():
    write(
        ".",
        marketplace("kettle", "pot")
        | under("plugins/kettle", {"a.md": "Run /kettle:brew", "b.md": "kettle: hot"}),
    )
    assert dtm("rename", "kettle", "urn").err.endswith("old prefix: a.md\n")
    assert "used to mean urn" in dtm("rename", "pot", "kettle").err


@pytest.mark.parametrize("source", ["./vendor/kettle", {"source": "github", "repo": "tea/kettle"}])
def test_a_later_delete_takes_only_the_folder_that_the_plugin_had(source):
    folders = under("vendor/kettle", plugin()) | under("plugins/kettle", plugin())
    write(".", {CATALOG: catalog({"name": "kettle", "source": source})} | folders)
    dtm("remove", "kettle")
    dtm("remove", "kettle", "--delete")
    assert Path("plugins/kettle").is_dir()
    assert Path("vendor/kettle").exists() == isinstance(source, dict)
    # What is put there afterwards was never the plugin's.
    write(".", folders)
    assert "No folder was moved" in dtm("remove", "kettle", "--delete").err
    assert Path("vendor/kettle").is_dir()


def test_delete_moves_nothing_for_a_plugin_that_was_removed_elsewhere():
    write(".", {CATALOG: catalog(renames={"kettle": None})} | under("plugins/kettle", plugin()))
    assert "no record" in dtm("remove", "kettle", "--delete").err
    assert Path("plugins/kettle").is_dir()


def test_delete_works_after_a_plain_remove():
    write(".", marketplace("kettle"))
    dtm("remove", "kettle")
    assert Path(dtm("remove", "kettle", "--delete", "--json").json["backup"], "plugins/kettle").is_dir()
    assert not Path("plugins/kettle").exists()


@pytest.mark.parametrize(
    "files",
    [
        {".gitignore": "plugins/kettle/secret.json\n", "plugins/kettle/secret.json": "{}"},
        {".gitignore": "urn/\n"},
        {"plugins/kettle/.git": "gitdir: ../../.git/modules/kettle"},
        {"plugins/kettle/again": Link("../kettle/skills")},
    ],
)
def test_a_folder_that_something_knows_by_name_stays(files):
    write(".", marketplace("kettle") | files)
    assert "stays" in dtm("rename", "kettle", "urn").err
    assert entry_of("urn")["source"] == "./plugins/kettle"
