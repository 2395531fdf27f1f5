"""Starting a marketplace."""

import os
from pathlib import Path
from typing import Any

from defer_tools_cli.authoring.copies import fingerprint, manifest_of
from defer_tools_cli.authoring.edit import ConfigEdit
from defer_tools_cli.authoring.names import require_marketplace_name, slug
from defer_tools_cli.components.plugin import CATALOG
from defer_tools_cli.deferral.mod import MOD_NAME, bundled_files
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.editor import make_edit
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.origin import BUNDLED, Origin
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.vcs import git


def plan_init(
    root: Path, name: str | None = None, owner: str = "", description: str = "", empty: bool = False
) -> Plan:
    if locate.is_marketplace(root):
        raise DtmError(
            f"{root} is a marketplace already. Nothing was changed.", "`dtm list` shows its plugins."
        )
    if os.path.lexists(root) and not root.is_dir():
        raise DtmError(f"{root} is not a folder.")
    name = slug(root.name) if name is None else name
    require_marketplace_name(name)
    change = Change(root)
    entries = [] if empty else [_add_mod(change)]
    owner = owner or git.ask("config", "user.name", cwd=root.anchor) or f"{name} maintainers"
    description = description or f"Plugins from {owner}."
    catalog = {"name": name, "description": description, "owner": {"name": owner}, "plugins": entries}
    change.write(CATALOG, jsonedit.dump(catalog), was=None)
    note = f"Created the marketplace {name} at {root}{'' if empty else f', with {MOD_NAME}'}."
    next_step = "In its folder, run `dtm scaffold NAME` or `dtm add SOURCE`."
    return Plan(change, [note], next_step=next_step, data={"name": name})


def create_personal(root: Path) -> None:
    """Create the personal marketplace at `root`, unless it exists."""

    def plan() -> Plan:
        # Another dtm may have been quicker.
        if locate.is_marketplace(root):
            return Plan(Change(root))
        return plan_init(root, locate.PERSONAL_NAME, description="Your own plugins, managed by dtm.")

    root.mkdir(parents=True, exist_ok=True)
    make_edit(root, plan)


def _add_mod(change: Change) -> dict[str, Any]:
    """Add a copy of the bundled mod and its origin to `change`, and return its catalog entry."""
    folder = f"plugins/{MOD_NAME}"
    if os.path.lexists(change.root / folder):
        raise DtmError(f"{change.root / folder} already exists.", f"Use --empty, then `dtm add ./{folder}`.")
    files = bundled_files()
    change.create_folder(folder, files)
    config = ConfigEdit(change.root)
    config.set_origin(MOD_NAME, Origin(BUNDLED, hash=fingerprint(files, {}, BUNDLED)))
    config.save(change)
    description = (manifest_of(files) or {})["description"]
    return {"name": MOD_NAME, "source": f"./{folder}", "description": description}
