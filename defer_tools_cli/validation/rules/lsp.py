"""LSP servers, whose file Claude Code's validator never reads."""

from defer_tools_cli.components.kinds.lsp import LspServers
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.shapes import MapOf, Record, Shape, keys_with
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule
from defer_tools_cli.validation.rules import scripts
from defer_tools_cli.validation.rules.files import check_readable
from defer_tools_cli.validation.rules.keys import check_shape

LSP_INVALID = Rule(
    "lsp-invalid",
    "error",
    Group.SERVERS,
    finds="A malformed LSP server.",
    effect="Every LSP server in the file is dropped.",
    fix="Give each server a `command` and an `extensionToLanguage` map.",
    example=Example(
        ".lsp.json",
        wrong='{"go": {"command": "gopls", "extensionToLanguage": {"go": "go"}}}',
        right='{"go": {"command": "gopls", "extensionToLanguage": {".go": "go"}}}',
    ),
)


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
        check_readable(checker, file)
    for servers in LspServers.of(plugin).server_maps:
        if servers.document.fault or not check_shape(checker, LSP_INVALID, servers, shapes.OBJECT):
            continue
        for name, server in servers.fields():
            if name == "lspServers" and not server.has("command"):
                checker.at_key(
                    LSP_INVALID,
                    server,
                    "LSP servers take no wrapper.",
                    "Remove this key, and move its contents up a level.",
                )
            elif check_shape(checker, LSP_INVALID, server, SERVER):
                scripts.check_program(checker, plugin, server, LSP_INVALID)
