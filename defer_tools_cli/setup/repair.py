"""`dtm doctor --fix`: working out the fixes in a scratch copy of Claude Code's plugins, and running them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from defer_tools_cli.audit.inventory import AuditedPlugin, Inventory, with_dependencies_of
from defer_tools_cli.claude_code import records, settings
from defer_tools_cli.claude_code.claude import Claude
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.installed import stored_catalog
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.setup.team_settings import FIX_COMMAND, address_of
from defer_tools_cli.setup.wanted import Wanted, check_source, compare, refresh, version_in
from defer_tools_cli.system.files import encode, read_text
from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.validation.findings import Finding
from defer_tools_cli.vcs import git


class Step(NamedTuple):
    """The arguments of a `claude plugin` command, why it is needed, and what the plugin that it brings can do."""

    marketplace: str
    command: tuple[str, ...]
    reason: str = ""
    brings: Inventory | None = None


@dataclass
class _Preview:
    """A Claude Code with an empty configuration in `folder`. It fetches as the user does, and starts no conversation."""

    claude: Claude
    folder: Path
    marketplace: str
    _copies: dict[str, dict[str, Any]] = field(default_factory=dict)

    def run(self, *arguments: str) -> Any:
        environment = os.environ | {
            "CLAUDE_CONFIG_DIR": str(self.folder),
            "CLAUDE_CODE_PLUGIN_CACHE_DIR": str(self.folder / "plugins"),
        }
        return self.claude.plugin(*arguments, environment=environment, cwd=self.folder)

    def catalog_at(self, address: str) -> Marketplace:
        # So that the rules of the user's organisation hold here too.
        if (account := settings.server_managed().path).exists():
            shutil.copy(account, self.folder)
        name = self.run("marketplace", "add", address)["marketplace"]
        catalog = stored_catalog(records.stored_at(name, self.folder))
        if name != self.marketplace or not catalog:
            raise DtmError(f"{address} has the marketplace {name}.", "Correct the name in the settings.")
        return catalog

    def version_of(self, catalog: Marketplace, plugin: Plugin) -> str:
        return str(self._copy(plugin).get("version") or version_in(catalog, plugin))

    def inventory_of(self, plugin: Plugin) -> Inventory:
        if folder := self._copy(plugin).get("installPath"):
            plugin = Plugin(Tree(folder), "", plugin.entry)
        return AuditedPlugin(plugin, None).inventory

    def _copy(self, plugin: Plugin) -> dict[str, Any]:
        """The record of a remote plugin, installed here. Empty if that fails, or if fetching it could run code."""
        remote, plugin_id = remote_of(plugin), f"{plugin.name}@{self.marketplace}"
        if remote and remote.source and plugin_id not in self._copies:
            self._copies[plugin_id] = {}
            # The real command then fails too, and says why.
            with suppress(DtmError):
                self.run("install", plugin_id)
                self._copies[plugin_id] = next(row for row in self.run("list") if row["id"] == plugin_id)
        return self._copies.get(plugin_id, {})


def plan_fixes(claude: Claude, marketplaces: list[Wanted]) -> tuple[list[Step], list[Finding]]:
    """The steps that give Claude Code what the settings ask for, and a failure for each marketplace left out."""
    steps, failures = [], []
    for wanted in marketplaces:
        fault = check_source(wanted)
        if fault and fault.severity == "error" and not fault.command:
            failures.append(fault)
            continue
        try:
            steps += _steps_for(claude, wanted)
        except DtmError as error:
            failures.append(_failure(f"{wanted.name} is left as it is.", error))
    return steps, failures


def _steps_for(claude: Claude, wanted: Wanted) -> list[Step]:
    steps = []
    if not (wanted.is_folder and wanted.catalog):
        steps.append(Step(wanted.name, tuple(refresh(wanted))))
    with _empty_project() as folder:
        preview = _Preview(claude, folder, wanted.name)
        catalog = preview.catalog_at(address_of(wanted.source))
        for finding in compare(wanted, catalog, preview.version_of):
            if not finding.command:
                continue
            brings = None
            if finding.command[0] != "disable":
                plugin = catalog.plugin(finding.plugin or "")
                brings = with_dependencies_of(catalog, plugin, preview.inventory_of)
            steps.append(Step(wanted.name, finding.command, finding.message, brings))
    if any(word.startswith("-") for step in steps for word in step.command if word != "--scope"):
        raise DtmError("Claude Code would take one of its names for an option.", "Tell its owner.")
    local = settings.scope_path("local")
    writes_local = any(step.command[0] != "marketplace" and step.command[-1] == "local" for step in steps)
    if writes_local and _is_tracked(local):
        raise DtmError(f"Installing would change {local}, which is committed.", "Take that file out of git.")
    return steps


def run_steps(claude: Claude, steps: list[Step]) -> list[Finding]:
    """Run the steps, and return the failures. A marketplace that cannot be fetched loses its other steps."""
    failures, unreached = [], set()
    with shared_settings_kept(), _project_keeps_its_say(), _empty_project() as elsewhere:
        for step in steps:
            if step.marketplace in unreached:
                continue
            # Here, `marketplace add` would leave a local declaration that hides later changes to the project's.
            is_fetch = step.command[0] == "marketplace"
            try:
                claude.plugin(*step.command, cwd=elsewhere if is_fetch else None)
            except DtmError as error:
                failures.append(_failure(step.reason, error))
                if is_fetch:
                    unreached.add(step.marketplace)
    return failures


@contextmanager
def shared_settings_kept() -> Iterator[None]:
    """Undo Claude Code's edits of the project's shared settings: after a rename, even `plugin list` rewrites them."""
    shared = [
        file.path
        for file in settings.settings_files()
        if file.scope == "project" or (file.scope == "local" and _is_tracked(file.path))
    ]
    before = {path: path.read_bytes() for path in shared if os.access(path, os.R_OK)}
    try:
        yield
    finally:
        for path, content in before.items():
            if path.read_bytes() != content:
                path.write_bytes(content)


@contextmanager
def _project_keeps_its_say() -> Iterator[None]:
    """Take out each local `true` that an install adds beside the project's, which could then never withdraw it."""
    path = settings.scope_path("local")
    before = settings.read_file("local", path).table("enabledPlugins")
    try:
        yield
    finally:
        shared = settings.read_file("project", settings.scope_path("project")).table("enabledPlugins")
        local = settings.read_file("local", path)
        enabled = local.table("enabledPlugins")
        kept = {key: is_on for key, is_on in enabled.items() if key in before or shared.get(key) != is_on}
        if kept != enabled:
            path.write_bytes(
                encode(jsonedit.rewrite(read_text(path), local.values | {"enabledPlugins": kept}))
            )


@contextmanager
def _empty_project() -> Iterator[Path]:
    with scratch_folder("doctor") as folder:
        # Otherwise Claude Code would write local settings at the top of a repository around it.
        git.init_scratch(folder)
        yield folder


def _is_tracked(path: Path) -> bool:
    return path.exists() and bool(git.ask("ls-files", "--", path.name, cwd=path.parent))


def _failure(about: str, error: DtmError) -> Finding:
    fix = error.next_step or f"When that is put right, run `{FIX_COMMAND}` again."
    return Finding("fix", "error", f"{about} {error.cause}".strip(), fix)
