"""New plugins and components, from the files in templates/."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.folders import folder_for, require_free
from defer_tools_cli.authoring.names import require_plugin_name
from defer_tools_cli.claude_code import reserved
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.formats.versions import FIRST_VERSION
from defer_tools_cli.marketplace.catalog import MANIFEST, Marketplace, Plugin
from defer_tools_cli.marketplace.components import SKILL_FILE, picks_skills_from_root, read_components
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.system.blobs import Blob
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.paths import join

KINDS = ("skill", "agent", "command", "hook", "mcp", "lsp", "mod", "output-style")

_TEMPLATES = Path(__file__).with_name("templates")
# Each kind's files: where each goes, and its template. JSON is merged into what is there.
_FILES = {
    "skill": {"skills/{{name}}/SKILL.md": "skill.md"},
    "agent": {"agents/reviewer.md": "agent.md"},
    "command": {"commands/hello.md": "command.md"},
    "hook": {"hooks/session-start.sh": "session-start.sh", "hooks/hooks.json": "hooks.json"},
    "mcp": {"servers/server.py": "server.py", ".mcp.json": "mcp.json"},
    "lsp": {".lsp.json": "lsp.json"},
    "mod": {"hooks/register.ts": "register.ts", "hooks/hooks.json": "modules.json"},
    "output-style": {"output-styles/concise.md": "output-style.md"},
}
_MANIFEST_KEYS = {"agent": "agents", "command": "commands", "output-style": "outputStyles"}
_LSP_NOTE = "The language server is pylsp, which each user installs: pipx install python-lsp-server"


def plan_scaffold(marketplace: Marketplace, name: str, kinds: Sequence[str], description: str = "") -> Plan:
    edit = Edit(marketplace)
    is_new = name not in marketplace.by_name
    notes = (
        _create(edit, name, kinds, description) if is_new else _extend(edit, marketplace.plugin(name), kinds)
    )
    next_step = f"Edit the files, then run `dtm validate` and `dtm install {name}`."
    notes += [_LSP_NOTE] * ("lsp" in kinds)
    return Plan(edit.save(), notes, edit.warnings, next_step, {"name": name})


def _create(edit: Edit, name: str, kinds: Sequence[str], description: str) -> list[str]:
    marketplace = edit.marketplace
    require_plugin_name(marketplace, name, "Choose another name.")
    # Claude Code's strict validation would fail on these.
    if not reserved.is_kebab_case(name) or reserved.mentions_vendor(name):
        rule = "Use lower-case words joined by hyphens, without claude or anthropic."
        raise DtmError(f"Claude Code warns of the plugin name {name}.", rule)
    folder = folder_for(marketplace, name)
    require_free(marketplace, folder, f"Register it with `dtm add ./{folder}`, or choose another name.")
    description = description or f"The {name} plugin."
    author = {"name": marketplace.owner or marketplace.name}
    files: dict[str, Any] = {
        MANIFEST: {"name": name, "version": FIRST_VERSION, "description": description, "author": author}
    }
    for kind in kinds:
        for path, content in _filled(kind, name).items():
            files[path] = _merged(files.get(path, {}), content) if isinstance(content, dict) else content
    rows = "".join(f"- {kind}: `{next(iter(_filled(kind, name)))}`\n" for kind in kinds)
    files["README.md"] = f"# {name}\n\n{description}\n\n{rows}" + f"\n{_LSP_NOTE}\n" * ("lsp" in kinds)
    edit.change.put(folder, {path: Blob(encode(_text(content))) for path, content in files.items()})
    edit.add_entry(name, f"./{folder}", {"description": description})
    return [f"Created {name} in {folder}:", *(f"  {path}" for path in sorted(files))]


def _extend(edit: Edit, plugin: Plugin, kinds: Sequence[str]) -> list[str]:
    folder, notes = plugin.local_folder(), []
    for other in edit.marketplace.by_folder[folder]:
        if other is not plugin:
            raise DtmError(
                f"{plugin.name} shares its folder with {other.name}, which would get the components too."
            )
    new_json: dict[str, Any] = {}
    for kind in kinds:
        files = {join(folder, path): content for path, content in _filled(kind, plugin.name).items()}
        if reason := _why_not_added(plugin, kind, files):
            notes.append(f"Added no {kind}: {reason}.")
            continue
        for path, content in files.items():
            if isinstance(content, str):
                edit.change.write(path, content)
            elif plugin.tree.kind(path):
                data = edit.file(JsonDocument(plugin.tree, path))
                is_unwrapped = kind == "mcp" and data and "mcpServers" not in data
                _merged(data, content["mcpServers"] if is_unwrapped else content)
            else:
                _merged(new_json.setdefault(path, {}), content)
        _declare(edit, plugin, kind)
        notes.append(f"Added the {kind} {next(iter(files))}.")
    for path, data in new_json.items():
        edit.change.write(path, jsonedit.dump(data))
    return notes


def _why_not_added(plugin: Plugin, kind: str, files: dict[str, Any]) -> str | None:
    for path, content in files.items():
        if isinstance(content, str) and os.path.lexists(plugin.tree.absolute(path)):
            return f"{path} exists"
    components = read_components(plugin)
    if kind == "mod" and components.modules:
        return "a plugin can have only one"
    for server_kind, maps, name in (
        ("mcp", components.mcp_maps, plugin.name),
        ("lsp", components.lsp_maps, "python"),
    ):
        if kind == server_kind and any(servers.has(name) for servers in maps):
            return f"there is a server called {name}"
    if kind == "skill" and (picks_skills_from_root(plugin) or plugin.path(SKILL_FILE) in components.skills):
        raise DtmError(
            f"{plugin.name} does not load every skill in skills/.", "Add the skill by hand, and declare it."
        )
    return None


def _declare(edit: Edit, plugin: Plugin, kind: str) -> None:
    """A manifest that lists its components loads no others, so the new one joins the list."""
    key = _MANIFEST_KEYS.get(kind, "")
    declared = plugin.declarations[0][key]
    if not declared.value:
        return
    path = f"./{next(iter(_FILES[kind]))}"
    if isinstance(declared.value, dict):
        edit.replace(declared, {Path(path).stem: {"source": path}} | declared.value)
    elif not any(path.startswith(str(node.value).rstrip("/") + "/") for node in declared.one_or_more()):
        edit.replace(declared, [*(node.value for node in declared.one_or_more()), path])


def _filled(kind: str, name: str) -> dict[str, Any]:
    files = {}
    for path, template in _FILES[kind].items():
        text = (_TEMPLATES / f"{template}.tmpl").read_text("utf-8").replace("{{name}}", name)
        files[path.replace("{{name}}", name)] = json.loads(text) if path.endswith(".json") else text
    return files


def _merged(data: dict[str, Any], addition: dict[str, Any]) -> dict[str, Any]:
    for key, value in addition.items():
        present = data.setdefault(key, value)
        if type(present) is not type(value):
            raise DtmError(
                f"The plugin's {key} is not in the form that Claude Code reads.", "Run `dtm validate`."
            )
        if isinstance(value, list) and present is not value:
            present += value
        elif isinstance(value, dict) and present is not value:
            _merged(present, value)
    return data


def _text(content: Any) -> str:
    return content if isinstance(content, str) else jsonedit.dump(content)
