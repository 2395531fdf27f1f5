"""Valid documents that use every field, and ways to break them."""

from copy import deepcopy

from tests.support.files import CATALOG, MANIFEST, Script, catalog, manifest, skill, under

SHA = "a" * 40
HOOKS = {
    "description": "Hooks.",
    "hooks": {
        "PreToolUse": [
            {
                "matcher": "Bash|Edit",
                "hooks": [
                    {
                        "type": "command",
                        "command": "${CLAUDE_PLUGIN_ROOT}/run.sh",
                        "args": ["a"],
                        "timeout": 5,
                        "if": "Bash(git *)",
                        "statusMessage": "Busy",
                        "once": True,
                        "shell": "bash",
                        "async": True,
                        "asyncRewake": True,
                        "rewakeMessage": "m",
                        "rewakeSummary": "s",
                    },
                    {"type": "prompt", "prompt": "Safe?", "model": "haiku", "continueOnBlock": True},
                    {"type": "agent", "prompt": "Safe?", "model": "haiku"},
                    {
                        "type": "http",
                        "url": "https://example.com",
                        "headers": {"A": "b"},
                        "allowedEnvVars": ["A"],
                        "onFailure": "block",
                    },
                    {"type": "mcp_tool", "server": "s", "tool": "t", "input": {"a": 1}},
                ],
            }
        ]
    },
}
MCP = {
    "local": {
        "type": "stdio",
        "command": "node",
        "args": ["a"],
        "env": {"A": "b"},
        "timeout": 5,
        "alwaysLoad": True,
    },
    "web": {
        "type": "http",
        "url": "https://example.com",
        "headers": {"A": "b"},
        "headersHelper": "helper",
        "oauth": {"clientId": "id", "callbackPort": 8000, "scopes": "read"},
    },
}
LSP = {
    "tea": {
        "command": "tea-ls",
        "extensionToLanguage": {".tea": "tea"},
        "args": ["a"],
        "transport": "stdio",
        "env": {"A": "b"},
        "initializationOptions": {},
        "settings": {},
        "workspaceFolder": "w",
        "startupTimeout": 1,
        "shutdownTimeout": 1,
        "requestTimeout": 1,
        "restartOnCrash": True,
        "maxRestarts": 1,
        "diagnostics": True,
    }
}
SHARED = {
    "$schema": "x",
    "displayName": "Kettle",
    "repository": "r",
    "license": "MIT",
    "keywords": ["tea"],
    "homepage": "https://example.com",
    "defaultEnabled": True,
    "settings": {},
    "metadata": {"a": 1},
    "author": {"name": "Team", "email": "team@example.com", "url": "https://example.com"},
    "engines": {"claude-code": ">=2.0.0"},
    "channels": [{"server": "local", "displayName": "Local"}],
    "dependencies": ["base", {"name": "base", "marketplace": "teahouse", "version": "^1.0.0"}],
    "userConfig": {
        "kind": {"type": "string", "title": "t", "description": "d", "options": ["a"], "default": "a"},
        "size": {"type": "number", "title": "t", "description": "d", "min": 1, "max": 2, "required": True},
        "keys": {"type": "string", "title": "t", "description": "d", "sensitive": True, "multiple": True},
    },
    "skills": ["./skills"],
    "agents": ["./agents/taster.md"],
    "commands": {"pour": {"source": "./commands/pour.md", "description": "d"}, "sip": {"content": "Sip."}},
    "outputStyles": "./output-styles",
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]},
    "experimental": {"monitors": [{"name": "m", "command": "true", "description": "d", "when": "always"}]},
}
FULL_MANIFEST = manifest() | SHARED | {"mcpServers": MCP, "lspServers": LSP}
SOURCES = [
    {"source": "github", "repo": "owner/repo", "ref": "main", "sha": SHA},
    {"source": "url", "url": "https://example.com/r.git", "ref": "main", "sha": SHA},
    {"source": "git-subdir", "url": "owner/repo", "path": "plugins/a", "ref": "main", "sha": SHA},
    {"source": "npm", "package": "@scope/a", "version": "^1.0.0", "registry": "https://example.com"},
    {"source": "archive", "url": "https://example.com/a.zip", "sha256": "a" * 64},
    {"source": "command", "command": "make-plugin", "timeout": 10, "mode": "link"},
]
FULL_ENTRY = FULL_MANIFEST | {"source": SOURCES[4], "category": "c", "tags": ["t"], "strict": True}
FULL_ENTRY |= {
    "relevance": {
        "topic": "Tea",
        "signals": {
            "cli": ["tea"],
            "hosts": ["example.com"],
            "filesRead": ["*.tea"],
            "cwd": ["tea"],
            "manifestDeps": [{"file": "a", "pattern": "b"}],
        },
    },
    "headers": {"A": "b"},
}
FULL_CATALOG = catalog(
    "base",
    version="1",
    metadata={"description": "d", "version": "1", "pluginRoot": "./plugins"},
    owner={"name": "Team", "email": "team@example.com", "url": "https://example.com"},
    forceRemoveDeletedPlugins=True,
    allowCrossMarketplaceDependenciesOn=["other"],
    renames={"old": "base", "gone": None},
)
COMPONENT_FILES = {
    "skills/brew/SKILL.md": skill(),
    "agents/taster.md": skill(),
    "commands/pour.md": skill(),
    "output-styles/calm.md": skill(),
    "run.sh": Script("#!/bin/sh\n"),
}
BASE = {f"plugins/base/{MANIFEST}": manifest("base"), "plugins/base/skills/a/SKILL.md": skill()}
FULL_MARKETPLACE = BASE | {
    CATALOG: FULL_CATALOG
    | {"plugins": [*catalog("base", "kettle")["plugins"], FULL_ENTRY | {"name": "far"}]},
    **under("plugins/kettle", COMPONENT_FILES | {MANIFEST: FULL_MANIFEST, "hooks/hooks.json": HOOKS}),
    **under("plugins/kettle", {".mcp.json": {"mcpServers": MCP}, ".lsp.json": LSP}),
}

ABSENT = object()
WRONG_TYPES = [None, 7, True, "text", ["text"], {"key": 7}]
JUNK = [*WRONG_TYPES, ABSENT, -1, 0, 0.5, "", " ", "a b", "../up", "./nowhere.json", [], {}, [7], [{}]]


def paths_in(value, path=()):
    yield path
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield from paths_in(child, (*path, key))


def with_value(document, path, value):
    if not path:
        return {} if value is ABSENT else value
    parent = copy = deepcopy(document)
    for key in path[:-1]:
        parent = parent[key]
    if value is ABSENT:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return copy


def mutations(document, junk=JUNK):
    """A label and a document for each value of `junk` at each path."""
    return [
        (
            f"{'.'.join(map(str, path))} = {'absent' if value is ABSENT else repr(value)}",
            with_value(document, path, value),
        )
        for path in paths_in(document)
        for value in junk
    ]
