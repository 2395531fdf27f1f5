"""LSP servers, whose file Claude Code's validator never reads."""

from defer_tools_cli.marketplace.catalog import Plugin
from defer_tools_cli.marketplace.components import Components
from defer_tools_cli.validation import shapes
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.checks import scripts
from defer_tools_cli.validation.shapes import MapOf, Record, Shape, each

SERVER = Record(
    {
        "command": shapes.text_that(
            "a program with no spaces (arguments go in `args`)",
            lambda command: command and (" " not in command or command.startswith("/")),
        ),
        "extensionToLanguage": MapOf(
            shapes.FILLED_TEXT,
            'a non-empty map such as {".py": "python"}',
            lambda languages: languages and all(key.startswith(".") and key != "." for key in languages),
        ),
    },
    each(shapes.ANYTHING, "initializationOptions settings")
    | each(shapes.POSITIVE_WHOLE, "startupTimeout shutdownTimeout requestTimeout")
    | each(shapes.FLAG, "restartOnCrash diagnostics")
    | {
        "args": shapes.ListOf(shapes.FILLED_TEXT, "a list of strings"),
        "transport": shapes.one_of("stdio", "socket"),
        "env": shapes.TEXT_MAP,
        "workspaceFolder": shapes.TEXT,
        "maxRestarts": Shape((int, float), "a whole number", lambda count: count >= 0 and count % 1 == 0),
    },
    others="fatal",
)


def check_lsp(checker: Checker, plugin: Plugin, components: Components) -> None:
    for file in components.lsp.files:
        checker.readable(file)
    for servers in components.lsp_maps:
        if servers.document.fault or not checker.fits("lsp-invalid", servers, shapes.OBJECT):
            continue
        for name, server in servers.fields():
            if name == "lspServers" and not server.has("command"):
                checker.at_key(
                    "lsp-invalid", server, "LSP servers take no wrapper.", "Remove this key's level."
                )
            elif checker.fits("lsp-invalid", server, SERVER):
                scripts.check_program(checker, plugin, server)
