"""MCP and LSP servers."""

from defer_tools_cli.components.json_kinds import LspServers, McpServers
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.addresses import host_of, is_loopback, is_url
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.secrets import secrets_in_setting
from defer_tools_cli.formats.shapes import TEXT, TEXT_MAP, MapOf, Record, Shape, keys_with
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule
from defer_tools_cli.validation.rules import options, scripts
from defer_tools_cli.validation.rules.files import check_readable, check_shape, forbid_bom
from defer_tools_cli.validation.rules.options import OPTION_REFERENCE

MCP_INVALID = Rule(
    "mcp-invalid",
    "error",
    Group.SERVERS,
    finds="A malformed MCP server, or a malformed map of them.",
    effect="The server is dropped.",
    fix="Give a `command`, or a `type` and a `url`.",
    example=Example(
        ".mcp.json",
        wrong='{"db": {"command": "npx db-server@1.0.0"}}',
        right='{"db": {"command": "npx", "args": ["db-server@1.0.0"]}}',
    ),
)
MCP_LIST = Rule(
    "mcp-list",
    "warning",
    Group.SERVERS,
    finds="MCP servers in a list, not a map.",
    effect="They load under the names 0, 1 and so on.",
    fix="Make each server's name its key.",
    example=Example(
        ".mcp.json",
        wrong='{"mcpServers": [{"command": "db"}]}',
        right='{"mcpServers": {"db": {"command": "db"}}}',
    ),
)
MCP_INSECURE = Rule(
    "mcp-insecure",
    "warning",
    Group.SERVERS,
    finds="An MCP server on plain http at a non-loopback address, or a header that looks like a secret.",
    effect="Others can read the traffic or the secret.",
    fix="Use https, and take secrets from ${VARIABLE} or an option.",
    example=Example(
        ".mcp.json",
        wrong='{"db": {"type": "http", "url": "http://db.example"}}',
        right='{"db": {"type": "http", "url": "https://db.example"}}',
    ),
    is_about_secrets=True,
)


_COMMON = {"type": TEXT, "timeout": shapes.POSITIVE_WHOLE, "alwaysLoad": shapes.FLAG}
_LOCAL = Record({"command": shapes.FILLED_TEXT}, _COMMON | {"args": shapes.TEXTS, "env": TEXT_MAP})
_OAUTH = Record({}, {"clientId": TEXT, "callbackPort": shapes.POSITIVE_WHOLE, "scopes": shapes.FILLED_TEXT})
_REMOTE = Record(
    {"url": shapes.text_that("an absolute URL", lambda url: not url or "${" in url or is_url(url))},
    _COMMON | {"headers": TEXT_MAP, "headersHelper": TEXT, "oauth": _OAUTH},
)
_TYPES = {"stdio": _LOCAL} | shapes.keys_with(_REMOTE, "http streamable-http sse ws")
_UNKNOWN = Record({"type": shapes.one_of(*_TYPES)})


def check_mcp(checker: Checker, plugin: Plugin) -> None:
    for file in McpServers.of(plugin).documents:
        forbid_bom(checker, file)
        check_readable(checker, file)
    for servers in McpServers.of(plugin).server_maps:
        if isinstance(servers.value, list) and servers.path:
            checker.at_value(MCP_LIST, servers, f"{servers.label} is a list.")
        elif not servers.document.fault:
            check_shape(checker, MCP_INVALID, servers, shapes.OBJECT)
    for name, server in McpServers.of(plugin).servers:
        _check_server(checker, plugin, name, server)


def _check_server(checker: Checker, plugin: Plugin, name: str, server: Node) -> None:
    if server.has("url") and not server.has("type") and not server.has("command"):
        checker.at_key(MCP_INVALID, server, f"{server.label} has a url but no type.", 'Add "type": "http".')
        return
    shape = _TYPES.get(server.text("type"), _UNKNOWN) if server.has("type") else _LOCAL
    is_wrapper = name.lower().endswith("servers") and not server.has("command")
    fix = 'Only a file has a wrapper, and it is called "mcpServers".' if is_wrapper else ""
    if not check_shape(checker, MCP_INVALID, server, shape, fix):
        return
    options.check_references(checker, plugin, server)
    if shape is _REMOTE:
        _check_exposure(checker, server)
        for option in options.references_in(server["headersHelper"]):
            message = f"headersHelper may not use the option {option}."
            checker.at_value(OPTION_REFERENCE, server["headersHelper"], message, "Put it in `headers`.")
    else:
        scripts.check_program(checker, plugin, server, MCP_INVALID)


def lacks_tls(url: str) -> bool:
    """Whether `url` is known to reach another machine unencrypted."""
    host = host_of(url)
    return (
        url.lower().startswith(("http://", "ws://", "git://")) and "$" not in host and not is_loopback(host)
    )


def _check_exposure(checker: Checker, server: Node) -> None:
    """Report a remote server that is reached without TLS, or has a literal secret in a header."""
    url = server.text("url")
    if lacks_tls(url):
        checker.at_value(MCP_INSECURE, server["url"], f"{host_of(url)} is reached without TLS.", "Use https.")
    for name, header in server["headers"].fields():
        if secrets_in_setting(header.value, f"{name}="):
            fix = "Take it from ${VARIABLE} or a sensitive option."
            checker.at_key(MCP_INSECURE, header, f"The header {name} looks like a literal secret.", fix)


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
                message = "LSP servers take no wrapper."
                fix = "Remove this key, and move its contents up a level."
                checker.at_key(LSP_INVALID, server, message, fix)
            elif check_shape(checker, LSP_INVALID, server, SERVER):
                scripts.check_program(checker, plugin, server, LSP_INVALID)
