import os
import subprocess
import sys
from pathlib import Path

import pytest

from defer_tools_cli import __version__
from defer_tools_cli.cli.app import GROUPS
from defer_tools_cli.cli.output import cells
from tests.support.capabilities import open_terminal
from tests.support.commands import DTM, dtm, refused, run
from tests.support.files import CATALOG, catalog, marketplace, plugin, skill, state_of, write

COMMANDS = [name for names in GROUPS.values() for name in names]


def on_terminal(*arguments, **variables):
    screen, terminal = open_terminal()
    subprocess.run([*DTM, *arguments], stdout=terminal, env=os.environ | variables, check=True)
    shown = os.read(screen, 2**16).decode()
    os.close(screen)
    os.close(terminal)
    return shown


def test_which_marketplace():
    for name in ("flag", "variable", "near"):
        write(name, {CATALOG: catalog(name=name), "deep/file": ""})
    variable = {"DTM_MARKETPLACE": str(Path("variable").absolute())}
    assert "Marketplace flag at" in dtm("list", "-m", "../../flag", cwd="near/deep", env=variable).out
    assert "Marketplace flag at" in dtm("-m", "../../flag", "list", cwd="near/deep", env=variable).out
    assert "Marketplace variable at" in dtm("list", cwd="near/deep", env=variable).out
    assert "Marketplace near at" in dtm("list", cwd="near/deep").out
    assert "Marketplace dtm-local at" in dtm("list").out
    assert "no marketplace in" in refused("list", "-m", "absent")


def test_bare_dtm_gives_the_next_step_and_makes_nothing(home):
    before = state_of(home)
    assert "dtm install" in dtm().out
    assert dtm("--version").out == f"dtm {__version__}\n"
    assert state_of(home) == before
    dtm("list")
    dtm("add-tool", "Agent")
    assert "defers 7 tools" in dtm().out


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_an_example_and_the_shared_flags(command):
    shown = dtm(command, "--help").out
    assert all(part in shown for part in (f"Example: dtm {command}", "--marketplace", "--json"))


@pytest.mark.parametrize(
    "command",
    [
        "init ../new",
        "add ../source",
        "scaffold pot",
        "rename defer-tools mod",
        "remove defer-tools --delete",
        "bump defer-tools",
        "keep-tool LSP",
    ],
)
def test_dry_run_gives_a_diff_and_changes_nothing(market, command):
    write("../source", plugin())
    before = state_of("..")
    result = dtm(*command.split(), "--dry-run", "--json").json
    assert (result["changed"], result["dry_run"], "+++ b/" in result["diff"]) == (True, True, True)
    assert state_of("..") == before


@pytest.mark.parametrize(
    "arguments",
    ["lst", "show", "list --nonsense", "install --scope all", "scaffold a --with b", "tune --days 0"],
)
def test_wrong_usage_exits_with_2(arguments):
    assert dtm(*arguments.split(), code=2).out == ""


def test_list_searches_and_fits_80_columns():
    far = {"source": "github", "repo": "a/b"}
    entries = [
        {"name": f"plugin-{'x' * (n % 40)}{n}", "source": far, "description": "茶 and\nmore " * 30}
        for n in range(300)
    ]
    tagged = {"name": "tagged", "source": far, "tags": ["Oolong"]}
    write(
        ".",
        marketplace("kettle")
        | {CATALOG: catalog("kettle", tagged, *entries), "plugins/kettle/agents/taster.md": skill()},
    )
    rows = dtm("list").out.splitlines()[2:304]
    assert rows[-1].startswith(entries[-1]["name"])
    assert max(map(cells, rows)) <= 80
    for query, expected in {"oolong": ["tagged"], "taster zebra": ["kettle"], "nothing": []}.items():
        assert [row["name"] for row in dtm("list", query, "--json").json] == expected


def test_plugin_text_stays_text_on_a_terminal():
    write(".", {CATALOG: catalog({"name": "a", "source": "./", "description": "[red]x[/] \x1b]0;title\x07"})})
    for command in (["list"], ["show", "a"]):
        assert "\x1b[" in on_terminal(*command, TERM="xterm")
        plain = on_terminal(*command, TERM="xterm", NO_COLOR="1")
        assert "[red]x[/] \\x1b]0;title\\x07" in plain
        assert "\x1b" not in plain


def test_an_unforeseen_exception_gives_a_short_message_and_a_log(market):
    broken = "import defer_tools_cli.marketplace.summary as s, defer_tools_cli.cli.main as m; s.summarize = None; m.main()"
    message = run(sys.executable, "-c", broken, "list", "tools", code=1, may_crash=True).err
    assert len(message.splitlines()) == 2
    assert "TypeError" in message
    assert "Traceback" in Path(message.rpartition("log: ")[2].strip()).read_text()


def test_an_unforeseen_exception_shows_no_secret(market):
    token = "ghp_" + "k3Jd8sLq0Pz7Xw2Vb5Nm9Rt4Yu6Io1AeGhCf"
    modules = "import defer_tools_cli.marketplace.summary as s, defer_tools_cli.cli.main as m"
    broken = f"{modules}; s.summarize = lambda _: {{}}['{token}']; m.main()"
    message = run(sys.executable, "-c", broken, "list", "tools", code=1, may_crash=True).err
    log = Path(message.rpartition("log: ")[2].strip()).read_text()
    assert ("KeyError" in message, "KeyError" in log, token in message + log) == (True, True, False)
