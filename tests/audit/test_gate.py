"""No private file and no secret leaves, by any command that moves files."""

import random
import shutil
import string
import zipfile
from pathlib import Path

import pytest

from tests.audit.test_audit import SECRETS_EXCUSED
from tests.publishing.client import clone
from tests.support.commands import commit_all, dtm, git, refused, serving
from tests.support.files import (
    CATALOG,
    Link,
    catalog,
    hooks,
    marketplace,
    plugin,
    skill,
    state_of,
    under,
    write,
)

MARKER = "PRIVATE-MARKER"
TOKEN = "ghp_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
KEY_BODY = "".join(random.Random(2).choices(string.ascii_letters + string.digits, k=64))
KEY = f"-----BEGIN PRIVATE KEY-----\n{KEY_BODY}\n-----END PRIVATE KEY-----\n"
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"
PRIVATE_NAMES = (
    *(".envrc", "prod.env", ".netrc", "CLAUDE.local.md", ".claude/settings.local.json", "debug.log"),
    *("logs/today.txt", "credentials.json", "license.key", ".ssh/config"),
    *(".env~", ".envrc.bak", ".env-prod", "skills/.aws/config", "skills/brew/agents/logs/run.txt"),
)
CLUTTER = dict.fromkeys(PRIVATE_NAMES, MARKER) | {
    "deploy.pem": KEY + MARKER,
    "scratch.txt": f"{TOKEN} {MARKER}",
    "from-powershell.txt": f"{TOKEN} {MARKER}".encode("utf-16"),
    "dump.txt": "." * (2**20 - 21) + f" {TOKEN} {MARKER}",
}
HIDDEN_CLUTTER = {
    ".gitignore": "drafts/\n",
    "drafts/plan.md": MARKER,
    ".env": MARKER,
    "innocent.md": Link("prod.env"),
    "plan.md": Link("drafts/plan.md"),
}
NEW = {"fresh.md": "An ordinary new file."}
URL = ("--url", "https://plugins.test")


def exported(*options):
    """What `export` says, and all that it wrote, with its archives unpacked."""
    said = dtm("export", "../out", *URL, *options).err
    for archive in Path("../out/archives").glob("*.zip"):
        with zipfile.ZipFile(archive) as opened:
            opened.extractall("../out/unpacked")
    return said, state_of("../out")


def served():
    with serving() as server:
        return server.log, state_of(clone(server))


def added(source="plugins/kettle"):
    dtm("init", "../other", "--empty")
    return dtm("add", Path(source).resolve(), "-m", "../other").err, state_of("../other")


def added_as_zip():
    Path("plugins/kettle/innocent.md").unlink()
    Path("plugins/kettle/plan.md").unlink()
    return added(shutil.make_archive("../kettle", "zip", "plugins/kettle"))


def updated():
    dtm("init", "../other", "--empty")
    shutil.move("plugins/kettle", "../aside")
    dtm("add", write("plugins/kettle", plugin()).resolve(), "-m", "../other")
    shutil.rmtree("plugins/kettle")
    shutil.move("../aside", "plugins/kettle")
    return dtm("update", "-m", "../other").err, state_of("../other")


@pytest.fixture
def team(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "team", marketplace("kettle")))


def assert_nothing_private(files):
    everything = repr(files).replace("\\x00", "")
    assert not [text for text in (MARKER, TOKEN, KEY_BODY) if text in everything]
    assert "An ordinary new file." in everything


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize(
    "move", [exported, pytest.param(served, marks=pytest.mark.process), added, added_as_zip, updated]
)
def test_a_cluttered_plugin_leaves_without_its_clutter_which_is_named(team, move, in_git):
    if in_git:
        commit_all()
    write("plugins/kettle", CLUTTER | HIDDEN_CLUTTER | NEW)
    said, files = move()
    assert_nothing_private(files)
    assert [name for name in CLUTTER if name not in said] == []
    assert TOKEN not in said


@pytest.mark.parametrize("in_git", [True, False])
def test_the_same_clutter_does_not_come_with_an_imported_skill(market, in_git):
    shop = write("../shop", {".claude/skills/brew/SKILL.md": skill()})
    if in_git:
        commit_all(shop)
    # In the place of this one's token, import puts a variable.
    write(
        shop / ".claude/skills/brew",
        CLUTTER | HIDDEN_CLUTTER | NEW | {"scratch.txt": TOKEN, "dump.txt": TOKEN},
    )
    dtm("import", shop, "--name", "shop")
    assert_nothing_private(state_of("plugins/shop"))
    assert Path("plugins/shop/skills/brew/scratch.txt").read_text().startswith("${")


@pytest.mark.claude
def test_dtm_test_installs_the_plugin_without_its_clutter(team):
    look = 'cd "${CLAUDE_PLUGIN_ROOT}"; test -f fresh.md || exit 1; ! grep -rq PRIVATE-MARKE[R] .'
    write("plugins/kettle", CLUTTER | NEW | {"hooks/hooks.json": hooks(look, "SessionStart")})
    dtm("test", "--run-code")
    write("plugins/kettle", {"skills/brew/SKILL.md": skill() + TOKEN})
    assert "cannot be published" in dtm("test", code=1).out


def test_what_git_tracks_goes_out_whatever_its_name(team):
    write("plugins/kettle", {"example.local.md": "Shared.", "logs/reader.py": "pass"})
    commit_all()
    assert {"unpacked/plugin/example.local.md", "unpacked/plugin/logs/reader.py"} <= exported()[1].keys()


def test_a_clone_in_the_marketplace_tracks_its_own_files(team):
    commit_all(write("plugins/kettle", {"example.local.md": "Shared."}))
    assert "unpacked/plugin/example.local.md" in exported()[1]


def test_a_skill_may_be_called_logs(team):
    write("plugins/kettle", {"skills/logs/SKILL.md": skill(), "skills/logs/auth/guide.md": ""})
    assert "unpacked/plugin/skills/logs/auth/guide.md" in exported()[1]


def test_a_link_to_a_private_file_elsewhere_in_the_marketplace_stays_behind(team):
    write(
        ".",
        {"shared/prod.env": MARKER} | under("plugins/kettle", NEW | {"a.md": Link("../../shared/prod.env")}),
    )
    assert_nothing_private(exported()[1])


def test_audit_still_reads_what_stays_behind(team):
    write("plugins/kettle", {"debug.log": TOKEN})
    assert "debug.log" in dtm("audit", code=1).out


RUN = {"hooks/hooks.json": hooks('python3 "${CLAUDE_PLUGIN_ROOT}/run.py"')}
NEEDED = [
    ("skills/brew/SKILL.md", {"skills/brew/SKILL.md": skill() + TOKEN}),
    ("commands/ship.local.md", {"commands/ship.local.md": skill()}),
    ("run.py", RUN | {"run.py": f"token = '{TOKEN}'"}),
    ("helper.py", RUN | {"run.py": "import helper", "helper.py": f"token = '{TOKEN}'"}),
    ("credentials.json", RUN | {"run.py": "open(HERE / 'credentials.json')", "credentials.json": "{}"}),
    (
        "skills/brew/api.md",
        {"skills/brew/SKILL.md": skill() + "See [it](api.md).", "skills/brew/api.md": TOKEN},
    ),
    ("config.json", RUN | {"run.py": "open('config.json')", "config.json": Link("a.json"), "a.json": TOKEN}),
    ("logs/__init__.py", RUN | {"run.py": "from logs import setup", "logs/__init__.py": ""}),
    ("notes.md", {"agents/a.md": Link("../notes.md"), "notes.md": skill() + TOKEN}),
]


@pytest.mark.parametrize(("name", "files"), NEEDED)
def test_a_plugin_that_needs_a_private_file_is_not_published_or_copied(team, name, files):
    write("plugins/kettle", files)
    dtm("init", "../other", "--empty")
    for command in (("export", "../out", *URL), ("add", "./plugins/kettle", "-m", "../other")):
        said = refused(*command, "--force")
        assert f"kettle needs {name}" in said
        assert TOKEN not in said
    assert not Path("../out").exists()


@pytest.mark.parametrize(
    ("name", "files"),
    [
        (".env", {"hooks/hooks.json": hooks('. "${CLAUDE_PLUGIN_ROOT}/.env"'), ".env": MARKER}),
        ("skills/brew", {".gitignore": "brew/"}),
        ("skills/pour", {"skills/pour": Link("../../elsewhere"), "../elsewhere/SKILL.md": skill()}),
    ],
)
def test_no_copy_is_made_that_lacks_what_it_needs(market, name, files):
    assert f"kettle needs {name}" in refused("add", write("../kettle", plugin() | files), "--force")


def test_a_log_that_a_script_writes_is_not_needed(team):
    write("plugins/kettle", RUN | NEW | {"run.py": "open('debug.log', 'a')", "debug.log": MARKER})
    assert_nothing_private(exported()[1])


def test_a_mention_of_the_users_own_sign_in_is_no_need(team):
    mentions = {"skills/brew/SKILL.md": skill() + "Never commit .envrc.", "run.py": "open('~/.netrc')"}
    write("plugins/kettle", RUN | NEW | mentions | {".envrc": MARKER, ".netrc": MARKER})
    assert_nothing_private(exported()[1])


@pytest.mark.parametrize("narrowed", ["", 'file = "*"'])
def test_a_wide_exception_does_not_let_out_a_stray_file(team, narrowed):
    commit_all(write(".", {"dtm.toml": SECRETS_EXCUSED + narrowed}))
    write("plugins/kettle", CLUTTER | NEW)
    assert_nothing_private(exported()[1])


def remote(url):
    return {
        CATALOG: catalog("kettle", {"name": "far", "source": {"source": "url", "url": url, "sha": "a" * 40}})
    }


def exception_in(message):
    return message[message.index("[[policy.exceptions]]") :]


@pytest.mark.parametrize(
    "files",
    [
        {"plugins/kettle/notes [old].md": f"Use {TOKEN}."},
        {"plugins/kettle/test/key.pem": KEY},
        remote("https://me:tr0ub4dor-3x@git.test/far.git"),
        remote(f"https://{TOKEN}@git.test/far.git"),
    ],
)
def test_a_tracked_secret_stops_publishing_until_the_printed_exception_excuses_it(team, files):
    commit_all(write(".", files))
    said = refused("export", "../out", *URL, "--force")
    assert not [secret for secret in (TOKEN, KEY_BODY, "tr0ub4dor") if secret in said]
    assert "secret-literal" in refused("export", "../out", *URL, "--ref", "HEAD")
    write(".", {"dtm.toml": exception_in(said) + "expires = 2020-01-01\n"})
    refused("export", "../out", *URL)
    assert not Path("../out").exists()
    write(".", {"dtm.toml": exception_in(said)})
    exported()
    assert [finding["rule"] for finding in dtm("audit", "--json").json["findings"]] == []


def test_an_exception_excuses_only_its_own_file(team):
    commit_all(write("plugins/kettle", {"a.md": TOKEN}).parents[1])
    write(
        ".",
        {"dtm.toml": exception_in(refused("export", "../out", *URL)), "plugins/kettle/b.md": f"\n\n{TOKEN}"},
    )
    commit_all()
    said = refused("export", "../out", *URL)
    assert "plugins/kettle/b.md:3: a GitHub token" in said
    assert "a.md" not in said


def test_an_exception_lets_out_a_component_where_there_is_no_repository(team):
    write("plugins/kettle", {"skills/brew/SKILL.md": skill() + TOKEN})
    write(".", {"dtm.toml": exception_in(refused("export", "../out", *URL))})
    assert TOKEN in repr(exported()[1]["unpacked/plugin/skills/brew/SKILL.md"])


def test_the_server_keeps_its_last_snapshot_when_a_secret_is_tracked(team):
    commit_all()
    with serving("--force") as server:
        write("plugins/kettle", {"notes.md": TOKEN} | NEW)
        git("add", "-A")
        assert not (clone(server) / "plugins/kettle/notes.md").exists()
        assert 'file = "plugins/kettle/notes.md"' in server.log
        write("plugins/kettle", {"notes.md": "Gone."})
        assert_nothing_private(state_of(clone(server)))


def test_only_a_certain_secret_stops_publishing(team):
    doubtful = [
        "password = 'Zq8vN2xK7pLm4Rt9Wc3Yb6'",
        "Authorization: Bearer Zq8vN2xK7pLm4Rt9Wc3Yb6",
        "ghp_" + "x" * 36,
        "ghp_" + "1234567890abcdefghijklmnopqrstuvwxyz",
        "AIza" + "SyA1B2C3D4E5F6G7H8I9J0K1L2M3N4O5P6Q",
        "AKIA" + "IOSFODNN7EXAMPLE",
        "sk_test_" + "4eC39HqLyjWDarjtT1zdp7dc",
        "gho_" + "16C7e42F292c6912E7710c838347Ae178B4a",
        "ASIAKLMNPQRSTVWYACDEFGHIKLMNPQRST",
        f"{TOKEN}...",
        KEY.replace("\n-----END", "\n...\n-----END"),
    ]
    write(
        ".", remote("https://me:${GIT_TOKEN}@git.test/far.git") | {"plugins/kettle/a.md": "\n".join(doubtful)}
    )
    commit_all()
    assert "unpacked/plugin/a.md" in exported()[1]


def test_an_lfs_pointer_is_never_taken_for_its_file(team):
    dtm("init", "../other", "--empty")
    commit_all(write("../upstream", plugin("pot")))
    dtm("add", Path("../upstream").resolve().as_uri(), "-m", "../other")
    commit_all(write("../upstream", {"model.bin": LFS_POINTER}))
    write("plugins/kettle", {"model.bin": LFS_POINTER})
    write("../shop/.claude/skills/brew", {"SKILL.md": skill(), "model.bin": LFS_POINTER})
    for command in (
        ("export", "../out", *URL, "--force"),
        ("add", Path("../upstream").resolve().as_uri()),
        ("add", "../upstream"),
        ("update", "-m", "../other"),
        ("import", "../shop", "--name", "shop"),
    ):
        said = dtm(*command, code=1).text
        assert "git LFS pointers in the place of files" in said
        assert "model.bin" in said


def test_the_site_hides_a_secret_parameter_of_a_source(team):
    write(".", remote("https://git.test/far.git?token=Sekr3tAbc123"))
    page = exported()[1]["plugins/far.html"][0]
    assert b"git.test/far.git" in page
    assert b"Sekr3t" not in page
