"""The templates of `scaffold`: templates/KIND/ has a component's files, each with .tmpl added to its name."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.components.kind import Kind
from defer_tools_cli.components.registry import KINDS_BY_NAME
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
