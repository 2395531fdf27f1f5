"""LSP servers, whose file Claude Code's validator never reads."""

from defer_tools_cli.components.kinds.lsp import LspServers
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.shapes import MapOf, Record, Shape, keys_with
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.checks import scripts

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
    keys_with(shapes.ANYTHING, "initializationOptions settings")
    | keys_with(shapes.POSITIVE_WHOLE, "startupTimeout shutdownTimeout requestTimeout")
    | keys_with(shapes.FLAG, "restartOnCrash diagnostics")
    | {
        "args": shapes.ListOf(shapes.FILLED_TEXT, "a list of strings"),
        "transport": shapes.one_of("stdio", "socket"),
        "env": shapes.TEXT_MAP,
        "workspaceFolder": shapes.TEXT,
        "maxRestarts": Shape((int, float), "a whole number", lambda count: count >= 0 and count % 1 == 0),
    },
    others="fatal",
)


def check_lsp(checker: Checker, plugin: Plugin) -> None:
    for file in LspServers.of(plugin).documents:
        checker.check_readable(file)
    for servers in LspServers.of(plugin).server_maps:
        if servers.document.fault or not checker.check_shape("lsp-invalid", servers, shapes.OBJECT):
            continue
        for name, server in servers.fields():
            if name == "lspServers" and not server.has("command"):
                checker.at_key(
                    "lsp-invalid", server, "LSP servers take no wrapper.", "Remove this key's level."
                )
            elif checker.check_shape("lsp-invalid", server, SERVER):
                scripts.check_program(checker, plugin, server)
