"""New plugins and components. templates/KIND/ has a component's files, each with .tmpl added to its name."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.authoring.edit import Edit
from defer_tools_cli.authoring.folders import folder_for, require_free
from defer_tools_cli.authoring.names import require_new_plugin_name
from defer_tools_cli.components.json_kinds import JsonKind
from defer_tools_cli.components.kind import Kind
from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.components.registry import KINDS_BY_NAME
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.formats.document import JsonDocument
from defer_tools_cli.formats.versions import FIRST_VERSION
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import Blob
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.host import HOST, Host

_FOLDER = Path(__file__).with_name("templates")
TEMPLATE_KINDS = [name for name in KINDS_BY_NAME if (_FOLDER / name).is_dir()]


class Template(NamedTuple):
    """The files of one new component, by their paths in the plugin.

    JSON is merged into what is there, and text never overwrites.
    """

    kind: type[Kind]
    text_files: dict[str, str]
    json_files: dict[str, dict[str, Any]]
    # From note.txt: what the component needs in order to work.
    notes: list[str]

    @property
    def main_file(self) -> str:
        return next(iter(self.text_files or self.json_files))


def fill_template(kind: str, plugin_name: str, host: Host = HOST) -> Template:
    """The template for `kind`, with {{name}} replaced by the plugin's name, in paths too.

    On Windows, templates/KIND.windows/ is used if it exists.
    """

    def filled(text: str) -> str:
        return text.replace("{{name}}", plugin_name).replace("{{python}}", host.python)

    variant = _FOLDER / f"{kind}.windows"
    folder = variant if host.is_windows and variant.is_dir() else _FOLDER / kind
    notes = filled((folder / "note.txt").read_text("utf-8")) if (folder / "note.txt").exists() else ""
    template = Template(KINDS_BY_NAME[kind], {}, {}, notes.splitlines())
    for file in sorted(folder.rglob("*.tmpl")):
        path = filled(file.relative_to(folder).as_posix().removesuffix(".tmpl"))
        text = filled(file.read_text("utf-8"))
        if path.endswith(".json"):
            template.json_files[path] = json.loads(text)
        else:
            template.text_files[path] = text
    return template


def plan_scaffold(marketplace: Marketplace, name: str, kinds: Sequence[str], description: str = "") -> Plan:
    edit = Edit(marketplace)
    templates = [fill_template(kind, name) for kind in kinds]
    if name in marketplace.by_name:
        notes = _extend(edit, marketplace.plugin(name), templates)
    else:
        require_new_plugin_name(marketplace, name, "Choose another name.")
        notes = _create(edit, name, templates, description)
    notes += [note for template in templates for note in template.notes]
    next_step = f"Edit the files, then run `dtm validate` and `dtm install {name}`."
    return Plan(edit.save(), notes, edit.warnings, next_step, {"name": name})


def new_manifest(marketplace: Marketplace, name: str, description: str) -> dict[str, Any]:
    author = {"name": marketplace.owner or marketplace.name}
    return {"name": name, "version": FIRST_VERSION, "description": description, "author": author}


def _create(edit: Edit, name: str, templates: list[Template], description: str) -> list[str]:
    """Plan a new plugin with the templates' components, and return the lines to show."""
    marketplace = edit.marketplace
    folder = folder_for(marketplace, name)
    require_free(marketplace, folder, f"Register it with `dtm add ./{folder}`, or choose another name.")
    description = description or f"The {name} plugin."
    json_files = {MANIFEST: new_manifest(marketplace, name, description)}
    texts = {"README.md": _readme(name, description, templates)}
    for template in templates:
        texts |= template.text_files
        for path, content in template.json_files.items():
            _merge(json_files.setdefault(path, {}), content)
    texts |= {path: jsonedit.dump(content) for path, content in json_files.items()}
    edit.change.create_folder(folder, {path: Blob(encode(text)) for path, text in texts.items()})
    # A description here would win over the manifest's, and hide every later edit of that.
    edit.add_entry(name, f"./{folder}", {})
    return [f"Created {name} in {folder}:", *(f"  {path}" for path in sorted(texts))]


def _readme(name: str, description: str, templates: list[Template]) -> str:
    components = "\n".join(f"- {template.kind.name}: `{template.main_file}`" for template in templates)
    notes = [note for template in templates for note in template.notes]
    return "\n\n".join([f"# {name}", description, components, *notes]) + "\n"


def _extend(edit: Edit, plugin: Plugin, templates: list[Template]) -> list[str]:
    """Plan adding the templates' components to an existing plugin, and return the lines to show."""
    notes = []
    for other in edit.marketplace.by_folder[plugin.local_folder()]:
        if other is not plugin:
            raise DtmError(
                f"{plugin.name} shares its folder with {other.name}, which would get the components too."
            )
    new_json: dict[str, Any] = {}
    for template in templates:
        kind = template.kind
        if reason := _why_not_added(plugin, template):
            notes.append(f"Added no {kind.name}: {reason}.")
            continue
        for path, text in template.text_files.items():
            edit.change.write(plugin.path(path), text, was=None)
        for path, content in template.json_files.items():
            if plugin.has(path):
                present = edit.file(JsonDocument(plugin.tree, plugin.path(path)))
                wrapper = kind.optional_wrapper if issubclass(kind, JsonKind) else ""
                _merge(
                    present, content[wrapper] if wrapper and present and wrapper not in present else content
                )
            else:
                _merge(new_json.setdefault(path, {}), content)
        _declare(edit, plugin, template)
        notes.append(f"Added the {kind.name} {plugin.path(template.main_file)}.")
    for path, content in new_json.items():
        edit.change.write(plugin.path(path), jsonedit.dump(content), was=None)
    return notes


def _why_not_added(plugin: Plugin, template: Template) -> str | None:
    for path in map(plugin.path, template.text_files):
        if os.path.lexists(plugin.tree.absolute(path)):
            return f"{path} exists"
    return template.kind.of(plugin).why_not_added(list(template.json_files.values()))


def _declare(edit: Edit, plugin: Plugin, template: Template) -> None:
    """Add the new component to the manifest's list of its kind, if there is such a list."""
    # A manifest that lists its components loads no others.
    key, declaration = template.kind.manifest_key, plugin.main_declaration
    declared = next(iter(key.nodes_in(declaration)), None) if key and key.replaces_default else None
    if not declared or not declared.value:
        return
    path = f"./{template.main_file}"
    if isinstance(declared.value, dict):
        edit.replace(declared, {Path(path).stem: {"source": path}} | declared.value)
    elif not any(path.startswith(str(node.value).rstrip("/") + "/") for node in declared.one_or_more()):
        edit.replace(declared, [*(node.value for node in declared.one_or_more()), path])


def _merge(data: dict[str, Any], addition: dict[str, Any]) -> None:
    """Merge `addition` into `data`, recursively. Lists are extended, and other existing values stay."""
    for key, value in addition.items():
        present = data.setdefault(key, value)
        if type(present) is not type(value):
            raise DtmError(
                f"The plugin's {key} is not in the form that Claude Code reads.", "Run `dtm validate`."
            )
        if isinstance(value, list) and present is not value:
            present += value
        elif isinstance(value, dict) and present is not value:
            _merge(present, value)
