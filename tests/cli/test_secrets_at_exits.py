"""Each exit hides secrets by itself, whoever wrote the message."""

import json

import pytest

from defer_tools_cli.cli import output
from defer_tools_cli.cli.server_log import ServerLog
from defer_tools_cli.editing.diff import hide_secrets
from defer_tools_cli.publishing.site.pages import error_page

TOKEN = "ghp_" + "Zq8Lm3Vx7Rt2Kw9Hn4Bc6Jd1Fs5Gp0YeUaTi"
MESSAGE = f"https://ann:hunter2@git.test/a?token=hunter3 refused {TOKEN}"
EXITS = {
    "line": output.say,
    "warning": output.warn,
    "annotation": output.say_annotation,
    "table": lambda text: output.table(["Text"], [[text]]),
    "json": lambda text: output.say_json({text: [{"inner": (text,)}]}),
    "site": lambda text: print(error_page("Failed", text, {})),
    "server": lambda text: ServerLog()(text),
}


@pytest.mark.parametrize("name", EXITS)
def test_an_exit_hides_tokens_and_the_credentials_in_addresses(name, capfd, monkeypatch):
    monkeypatch.setattr("defer_tools_cli.cli.server_log._PATIENCE_SECONDS", 60)
    EXITS[name](MESSAGE)
    shown = "".join(capfd.readouterr())
    assert "https://git.test/a refused ***" in shown
    assert "hunter" not in shown and TOKEN[:12] not in shown


@pytest.mark.parametrize("text", ["the token: expired?", "http://dtm:TOKEN@host/a.git", "ssh://git@host/a"])
def test_what_is_no_secret_stays(text, capsys):
    output.say_json(text)
    assert json.loads(capsys.readouterr().out) == text


def test_a_patch_is_not_altered_again(capsys):
    line = "+https://ann@host/?key=${KEY}"
    output.say_lines(hide_secrets([line]))
    assert capsys.readouterr().out == line + "\n"
