"""Starting a marketplace."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from defer_tools_cli.authoring.config_edit import ConfigEdit
from defer_tools_cli.authoring.copies import fingerprint, manifest_of
from defer_tools_cli.authoring.names import require_marketplace_name, slug
from defer_tools_cli.components.plugin import CATALOG
from defer_tools_cli.deferral.mod import MOD_NAME, bundled_files
from defer_tools_cli.editing import transaction
from defer_tools_cli.editing.change import Change
from defer_tools_cli.editing.plan import Plan
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.config import Origin
from defer_tools_cli.reporting.errors import DtmError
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
    change.write(CATALOG, jsonedit.dump(catalog))
    note = f"Created the marketplace {name} at {root}{'' if empty else f', with {MOD_NAME}'}."
    next_step = "In its folder, run `dtm scaffold NAME` or `dtm add SOURCE`."
    return Plan(change, [note], next_step=next_step, data={"name": name})


def create_personal() -> None:
    root = locate.personal_root()
    with transaction.locked(root):
        if not locate.is_marketplace(root):
            plan = plan_init(root, locate.PERSONAL_NAME, description="Your own plugins, managed by dtm.")
            transaction.apply(plan.change)


def _add_mod(change: Change) -> dict[str, Any]:
    folder = f"plugins/{MOD_NAME}"
    if os.path.lexists(change.root / folder):
        raise DtmError(f"{change.root / folder} already exists.", f"Use --empty, then `dtm add ./{folder}`.")
    files, origin = bundled_files(), Origin("bundled")
    change.put(folder, files)
    config = ConfigEdit(change.root)
    config.set_origin(MOD_NAME, replace(origin, hash=fingerprint(files, {}, origin)))
    config.save(change)
    return {
        "name": MOD_NAME,
        "source": f"./{folder}",
        "description": (manifest_of(files) or {})["description"],
    }
