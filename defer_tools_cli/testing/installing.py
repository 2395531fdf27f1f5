"""Installing plugins in a scratch Claude Code as a user gets them: copied from a git clone of the published snapshot."""

import json
import shutil
from pathlib import Path

from defer_tools_cli.claude_code import reserved
from defer_tools_cli.claude_code.claude import advice_on_policy
from defer_tools_cli.claude_code.guard import SCRATCH_HOST
from defer_tools_cli.claude_code.scratch import ScratchClaude
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.vendor import is_vendor_repository
from defer_tools_cli.publishing.repository import ScratchRepository
from defer_tools_cli.publishing.snapshot import assemble, by_published_folder, read_published
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.blobs import DiskFile, Files
from defer_tools_cli.system.folders import make_alias
from defer_tools_cli.system.tree import Tree
from defer_tools_cli.vcs import git

_SECONDS = 120
# With one of these, installing fetches the plugin's npm packages.
_LOCK_FILES = ("package-lock.json", "npm-shrinkwrap.json", "bun.lock", "bun.lockb")


class SnapshotClone:
    """One clone of the snapshot, from which every scratch Claude Code installs."""

    def __init__(
        self, scratch: ScratchClaude, marketplace: Marketplace, plugins: list[Plugin], run_code: bool
    ) -> None:
        """Build the snapshot and add it to `scratch` as a marketplace. Only `plugins` get their files."""
        self._scratch, self._name = scratch, marketplace.name
        self._repository = ScratchRepository()
        self._repository.commit(_published_files(marketplace, plugins, run_code))
        # Claude Code takes no file:// address, so git is told to read this one from the folder.
        # It also judges a reserved name by the address.
        is_vendors = reserved.is_vendor_marketplace(self._name) and is_vendor_repository(marketplace.root)
        url = f"https://{'github.com/anthropics' if is_vendors else SCRATCH_HOST}/snapshot.git"
        setting = f"url.{self._repository.folder.as_uri()}.insteadOf"
        git.run("config", "--file", str(scratch.home / ".gitconfig"), setting, url)
        if problem := _plugin_command(scratch, "marketplace", "add", url):
            next_step = advice_on_policy(problem) or "Run `dtm validate`."
            raise DtmError(f"Claude Code refuses the marketplace: {problem}", next_step)
        identity = ("-c", "user.name=dtm", "-c", "user.email=dtm@localhost")
        git.init_scratch(scratch.project)
        commit = ("commit", "--quiet", "--allow-empty", "--message=Start")
        git.run(*identity, *commit, cwd=scratch.project, isolated=True)

    def install(self, plugin: Plugin, scratch: ScratchClaude) -> str | None:
        """Install `plugin` and its dependencies in `scratch`. Returns why that failed, if it did."""
        for path in (".gitconfig", ".claude/settings.json", ".claude/plugins/known_marketplaces.json"):
            DiskFile(self._scratch.home / path).save(scratch.home / path)
        clones = Path("plugins", "marketplaces")
        make_alias(scratch.config / clones, self._scratch.config / clones)
        known = scratch.config / "plugins" / "known_marketplaces.json"
        records = json.loads(known.read_bytes())
        records[self._name]["installLocation"] = str(scratch.config / clones / self._name)
        known.write_text(json.dumps(records), encoding="ascii")
        # Many plugins take it for granted that a project is a repository.
        shutil.copytree(self._scratch.project, scratch.project, dirs_exist_ok=True)
        return _plugin_command(scratch, "install", "--", f"{plugin.name}@{self._name}")


def installed_copies(scratch: ScratchClaude) -> dict[str, Plugin]:
    """The copies of plugins that `scratch` has installed, by name."""
    records = json.loads((scratch.config / "plugins" / "installed_plugins.json").read_bytes())["plugins"]
    return {
        name.rpartition("@")[0]: Plugin(Tree(installs[0]["installPath"]), "")
        for name, installs in records.items()
    }


def load_errors(scratch: ScratchClaude, plugin: Plugin) -> list[str]:
    """The errors that `claude plugin list` reports for `plugin`."""
    rows = json.loads(scratch.run(["plugin", "list", "--json"], _SECONDS).outcome.stdout)
    return [
        str(error)
        for row in rows
        if row["id"].rpartition("@")[0] == plugin.name
        for error in row.get("errors", ())
    ]


def _plugin_command(scratch: ScratchClaude, *arguments: str) -> str | None:
    """Run `claude plugin ...`, and return its error message if it fails."""
    outcome = scratch.run(["plugin", *arguments], _SECONDS).outcome
    return " ".join((outcome.stderr or outcome.stdout).split()) if outcome.code else None


def _published_files(marketplace: Marketplace, plugins: list[Plugin], run_code: bool) -> Files:
    """The snapshot's catalog and the files of `plugins`, with their lock files only if `run_code`."""
    groups, wanted = by_published_folder(marketplace), {plugin.folder for plugin in plugins}
    folders = {
        # Entries whose files are not needed are listed all the same.
        folder: read_published(
            marketplace, folder if folder in wanted else None, sharing, lambda content: content
        )
        for folder, sharing in groups.items()
    }
    files = assemble(marketplace, folders).repository_files()
    unwanted = set() if run_code else {plugin.path(name) for plugin in plugins for name in _LOCK_FILES}
    return {path: content for path, content in files.items() if path not in unwanted}
