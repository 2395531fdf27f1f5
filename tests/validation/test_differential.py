"""What the pinned `claude plugin validate` rejects, dtm rejects."""

import json
import re
from pathlib import Path

import pytest

from tests.support.claude import claude_plugin
from tests.support.commands import dtm
from tests.support.files import CATALOG, MANIFEST, catalog, manifest, under, write
from tests.validation import samples
from tests.validation.samples import BASE, COMPONENT_FILES, mutations

pytestmark = pytest.mark.claude


def official_errors(path="."):
    report = claude_plugin("validate", path, "--json", code=None).json
    files = [file for file in (report["manifest"], *report["contents"]) if file]
    return [
        f"{file['file']} {error['path']} {error['message']}" for file in files for error in file["errors"]
    ]


def our_errors():
    return [
        finding
        for finding in dtm("validate", ".", "--json", code=None).json["findings"]
        if finding["severity"] == "error"
    ]


def numbers(pattern, texts):
    return {int(found[1]) for text in texts if (found := re.search(pattern, text))}


def assert_covered(labels, theirs, ours):
    assert len(theirs) > len(labels) / 5
    missed = [labels[number] for number in sorted(theirs - ours)]
    assert not missed, "\n".join(missed)


def compare_plugins(labelled_files):
    """One marketplace with a plugin for each set of files."""
    names = [f"p{number}" for number in range(len(labelled_files))]
    write(".", BASE | {CATALOG: catalog(*names, "base")})
    for name, (_, files) in zip(names, labelled_files, strict=True):
        write(f"plugins/{name}", {MANIFEST: manifest(name)} | files)
    errors = official_errors()
    theirs = numbers(r"plugins\[(\d+)\]", errors) | numbers(r"plugins/p(\d+)/", errors)
    ours = numbers(r"^p(\d+)$", [finding["plugin"] or "" for finding in our_errors()])
    assert_covered([label for label, _ in labelled_files], theirs, ours)
    return theirs, ours


def test_the_samples_are_valid_for_both():
    write(".", samples.FULL_MARKETPLACE)
    assert official_errors() == official_errors("plugins/kettle") == our_errors() == []


def test_manifests():
    compare_plugins(
        [
            (label, COMPONENT_FILES | {MANIFEST: json.dumps(mutated)})
            for label, mutated in mutations(samples.FULL_MANIFEST)
        ]
    )


def test_hooks_files():
    compare_plugins(
        [
            (label, COMPONENT_FILES | {"hooks/hooks.json": json.dumps(mutated)})
            for label, mutated in mutations(samples.HOOKS)
        ]
    )


def test_entries_and_sources():
    cases = mutations(samples.FULL_ENTRY)
    for source in samples.SOURCES:
        cases += mutations({"name": "kettle", "source": source})
    entries = [
        entry | {"name": f"p{number}"} if isinstance(entry, dict) and entry.get("name") == "kettle" else entry
        for number, (_, entry) in enumerate(cases)
    ]
    lines = ",\n".join(map(json.dumps, entries))
    write(
        ".",
        BASE | {CATALOG: json.dumps(catalog("base")).replace('"plugins": [', f'"plugins": [\n{lines},\n')},
    )
    ours = {finding["line"] - 2 for finding in our_errors()}
    assert_covered([label for label, _ in cases], numbers(r"plugins[.\[](\d+)", official_errors()), ours)


@pytest.mark.parametrize("key", [key for key in samples.FULL_CATALOG if key != "plugins"])
def test_catalog_fields(key):
    write(".", BASE)
    missed, rejected = [], 0
    for label, part in mutations({key: samples.FULL_CATALOG[key]}, [None, "a b", ["../up"]])[3:]:
        write(".", {CATALOG: samples.FULL_CATALOG | part})
        if official_errors():
            rejected += 1
            missed += [] if our_errors() else [label]
    assert rejected
    assert missed == []


def test_mcp_servers():
    cases = [case for server in samples.MCP.values() for case in mutations(server)]
    lines = ",\n".join(f'"s{number}": {json.dumps(server)}' for number, (_, server) in enumerate(cases))
    write(".", {MANIFEST: manifest(), ".mcp.json": f'{{"mcpServers": {{\n{lines}}}}}'})
    ours = {finding["line"] - 2 for finding in our_errors()}
    assert_covered([label for label, _ in cases], numbers(r"mcpServers\.s(\d+)", official_errors()), ours)


VALUES = [
    *(
        "plain",
        "a: b",
        "[a] [b]",
        "[a, b]",
        "{a: b}",
        "*star",
        "@at",
        "%x",
        "`tick`",
        "|x",
        "'it's'",
        '"a" b',
    ),
    *(
        '"open',
        "- dash",
        "ends:",
        "1",
        "true",
        "",
        "~",
        "a #b",
        "a\n  b",
        "a: b\n  c",
        "a\n  b: c",
        "a\nstray",
    ),
    *(
        ">\n  folded",
        "|\n  a: b",
        "\n  - a",
        "\n\t- a",
        "\n  a: b",
        '"a --- b"',
        "&a b",
        "!tag x",
        "[a",
        "{a",
    ),
    *(
        '"a\\qb"',
        "'a''b'",
        "a\tb",
        "? x",
        "[1, 2]",
        "bash",
        "é: 茶",
        '"a\nb"',
        "a\r",
        "> x",
        "a: 'b",
        '"\\ud83d\\ude00"',
    ),
]


@pytest.mark.parametrize("place", ["skills/f{}/SKILL.md", "commands/f{}.md", "agents/f{}.md"])
def test_frontmatter_agrees_in_both_directions(place):
    keys = ("description", "name", "allowed-tools", "shell", "other", "key2")
    blocks = [f"{key}: {value}" for key in keys for value in VALUES]
    write(".", {place.format(number): f"---\n{block}\n---\nBody\n" for number, block in enumerate(blocks)})
    write(".", {MANIFEST: manifest()})
    theirs = numbers(r"/f(\d+)", official_errors(Path.cwd()))
    ours = numbers(
        r"/f(\d+)", [finding["file"] for finding in our_errors() if finding["rule"] != "agent-duplicate"]
    )
    assert_covered(blocks, theirs, ours)
    assert [blocks[number] for number in sorted(ours - theirs)] == []


def registering(body, head=""):
    return f"import type {{ Register }} from 'claude-code'\n{head}\nexport const register: Register = (on) => {{\n{body}\n}}\n"


def starting(statements, head=""):
    return registering(f"on('session.start', async ($, e, next) => {{ {statements}; return next(e) }})", head)


MODS = [
    *(
        registering(f"on({event}, (_$, e, next) => next(e))")
        for event in ("'*'", "'tool.*'", "'foo'", "'tool.bar'")
    ),
    *(
        registering(f"on({event}, (_$, e, next) => next(e))")
        for event in ("`tool.call`", "'a' + 'b'", "'foo.bar'")
    ),
    registering("const name = 'tool.call'; on(name, (_$, e, next) => next(e))"),
    registering("on('tool.call', (_$, e, next) => next(e)); on('tool.call', (_$, e, next) => next(e))"),
    registering(
        "on('tool.call', { tool: 'Bash' }, (_$, e, next) => next(e)); on('tool.call', (_$, e, next) => next(e))"
    ),
    *map(
        starting,
        ("const s = $.session", "const all = $", "const { session } = $", "const f = $.session.usage"),
    ),
    *map(starting, ("const n = $.plugin.name", "const id = await $.session.id()", "await import('./other')")),
    *map(
        starting,
        ("console.log($.session)", "const parts = [$.session]", "const o = { s: $.session }", "return ("),
    ),
    starting("await help($)", "async function help($: any) { await $.session.id() }"),
    starting("await help($)", "async function help($: any) { const s = $.session }"),
    *map(starting, ("await $['session'].id()", "await $?.session.id()", "console.log({ $ })", "void $")),
    *map(starting, ("let s: typeof $.session", "$.session.id.call(1)", "console.log($.plugin.root.length)")),
    *(
        starting("1", f"import {{ a }} from '{name}'")
        for name in ("node:fs", "lodash", "./none", "./other", "./other.js")
    ),
    *(
        starting("1", head)
        for head in ("import type { A } from './none'", "import { type Stats } from 'node:fs'")
    ),
    *(
        starting("1", head)
        for head in (
            "export type * from './other'",
            "interface A<in out T> { a: T }",
            "let a: import('./other').A",
        )
    ),
    *(
        registering("help(on)", f"function help(on: any) {{ on('{event}', () => 1) }}")
        for event in ("tool.call", "tool.no")
    ),
    registering("bad(on)", "import { bad } from './other'"),
    starting("// import fs from 'node:fs'\n'on(\"nothing\")'"),
    "export function register(on: any) { on('tool.call', (_$: any, e: any, next: any) => next(e)) }",
    "const register = (on: any) => { on('tool.call', (_$: any, e: any, next: any) => next(e)) }\nexport { register }",
    "export default function register(on: any) {}",
    "export const register = 7",
    "export const setup = () => {}",
]


def test_mods_agree_in_both_directions():
    files = {
        "hooks.json": {"modules": ["./register.ts"]},
        "other.ts": "export const a = 1\nexport function bad(on: any) { on('tool.no', () => 1) }\n",
    }
    theirs, ours = compare_plugins([(code, under("hooks", files | {"register.ts": code})) for code in MODS])
    assert [MODS[number] for number in sorted(ours - theirs)] == []
